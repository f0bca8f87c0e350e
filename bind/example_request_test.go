package bind_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/chanmq/chanmq"
	"github.com/chanmq/chanmq/bind"
	"github.com/chanmq/chanmq/codec"
)

var Quotes = bind.Service[string, int]("quotes")

// serveQuotes prices items until the connection closes.
func serveQuotes(ctx context.Context, conn *chanmq.Conn) {
	quotes := must(bind.Serve(ctx, conn, Quotes))
	go func() {
		check(quotes.Each(4, func(_ context.Context, r *bind.Request[string, int]) (int, error) {
			if r.Value == "unicorn" {
				return 0, &bind.RemoteError{Code: "404", Message: "no such item"}
			}
			return 100 * len(r.Value), nil
		}))
	}()
}

func ExampleServe() {
	ctx := context.Background()
	conn := open(ctx)
	defer conn.Close()

	quotes := must(bind.Serve(ctx, conn, Quotes))
	go func() {
		for request := range quotes.C {
			request.Reply(100 * len(request.Value))
		}
	}()

	fmt.Println(must(bind.Client(ctx, conn, Quotes)).Call(ctx, "tea"))
	// Output: 300 <nil>
}

// Send requests on C, and range over Futures.
func ExampleClient() {
	ctx := context.Background()
	conn := open(ctx)
	defer conn.Close()
	serveQuotes(ctx, conn)

	quotes := must(bind.Client(ctx, conn, Quotes))
	go func() {
		defer close(quotes.C) // Futures closes once every call is resolved
		for _, item := range []string{"tea", "milk"} {
			select {
			case quotes.C <- item:
			case <-quotes.Done():
			}
		}
	}()
	for call := range quotes.Futures {
		cents, err := call.Wait(ctx)
		fmt.Println(call.Request, cents, err)
	}
	// Output:
	// tea 300 <nil>
	// milk 400 <nil>
}

func ExampleRequester_Call() {
	ctx := context.Background()
	conn := open(ctx)
	defer conn.Close()
	quotes := must(bind.Client(ctx, conn, Quotes, bind.WithTimeout(5*time.Second)))

	_, err := quotes.Call(ctx, "tea")
	fmt.Println(errors.Is(err, chanmq.ErrNoResponders))

	serveQuotes(ctx, conn)
	_, err = quotes.Call(ctx, "unicorn")
	if remote, ok := errors.AsType[*bind.RemoteError](err); ok {
		fmt.Println(remote.Code, remote.Message)
	}
	// Output:
	// true
	// 404 no such item
}

func ExampleRequester_Go() {
	ctx := context.Background()
	conn := open(ctx)
	defer conn.Close()
	serveQuotes(ctx, conn)

	quote := must(bind.Client(ctx, conn, Quotes)).Go(ctx, "tea")
	select {
	case <-quote.Done():
		fmt.Println(quote.Wait(ctx))
	case <-ctx.Done():
	}
	// Output: 300 <nil>
}

func ExampleRequester_Gather() {
	Stock := bind.Survey[string, string]("stock")

	ctx := context.Background()
	conn := open(ctx)
	defer conn.Close()
	for _, depot := range []string{"north", "south"} {
		stock := must(bind.Serve(ctx, conn, Stock))
		go func() {
			for request := range stock.C {
				request.Reply(depot + " has " + request.Value)
			}
		}()
	}

	stock := must(bind.Client(ctx, conn, Stock))
	for reply := range stock.Gather(ctx, "tea", bind.WithCount(2), bind.WithGap(5*time.Second)) {
		fmt.Println(reply.Wait(ctx))
	}
	// Unordered output:
	// north has tea <nil>
	// south has tea <nil>
}

func ExampleProcedure_Codecs() {
	Doubles := bind.Service[[]int, []int]("doubles").Codecs(codec.Gob[[]int](), codec.Gob[[]int]())

	ctx := context.Background()
	conn := open(ctx)
	defer conn.Close()
	doubles := must(bind.Serve(ctx, conn, Doubles))
	go func() {
		for request := range doubles.C {
			request.Reply(append(request.Value, request.Value...))
		}
	}()

	fmt.Println(Doubles)
	fmt.Println(must(bind.Client(ctx, conn, Doubles)).Call(ctx, []int{1, 2}))
	// Output:
	// service "doubles"
	// [1 2 1 2] <nil>
}

func ExampleResponder_Each() {
	ctx := context.Background()
	conn := open(ctx)
	defer conn.Close()

	quotes := must(bind.Serve(ctx, conn, Quotes))
	go func() {
		check(quotes.Each(4, func(ctx context.Context, _ *bind.Request[string, int]) (int, error) {
			deadline, _ := ctx.Deadline() // the caller's
			return int(time.Until(deadline).Round(time.Minute).Minutes()), nil
		}))
	}()

	client := must(bind.Client(ctx, conn, Quotes, bind.WithTimeout(5*time.Minute)))
	fmt.Println(client.Call(ctx, "how long do you have?"))
	// Output: 5 <nil>
}
