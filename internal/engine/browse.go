package engine

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/record"
)

// A Failure is a message in a failure queue.
type Failure struct {
	Parcel
	Record record.Record
	token  adapters.Token
}

// Key tells a failure from every other, in any walk. A message that someone else
// put in the queue is known by its content.
func (f *Failure) Key() string {
	if f.Record.Key != "" {
		return f.Record.Key
	}
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q", f.ID, f.Header(), f.Body)))
}

// A Walk goes once through a failure queue. Its own goroutine lends the browser to
// one call at a time, so that closing the Conn need not wait for the program's loop.
type Walk struct {
	*Binding
	loan chan *loan
}

// A loan is a browser, and the context of its session.
type loan struct {
	browser adapters.Browser
	ctx     context.Context
	err     error // that made the browser useless
}

// Browse starts a Walk, which must be closed.
func Browse(ctx context.Context, c *Conn, queue adapters.Address) (*Walk, error) {
	w := &Walk{loan: make(chan *loan, 1)}
	w.Binding = newBinding(c, queue, w)
	if err := w.start(ctx, finishSends, func() { w.fail(w.sustain(c.receiving, w.serve)) }); err != nil {
		return nil, err
	}
	return w, nil
}

// serve runs the walk's only session: its place would not survive another.
func (w *Walk) serve(ctx context.Context, conn adapters.Conn) error {
	browser, err := conn.Browse(ctx, w.addr)
	if err != nil {
		return err
	}
	w.loan <- &loan{browser: browser, ctx: ctx}
	w.bound()
	select {
	case <-w.wanted.Done():
	case <-ctx.Done():
	}
	if err = (<-w.loan).err; w.wanted.Err() == nil {
		err = errLost
	}
	if err = join(err, w.explain(browser.Close(ctx))); w.ctx.Err() == nil {
		w.fail(err)
	}
	return nil
}

// do runs op with the browser. If ctx ends meanwhile, so does the walk.
func (w *Walk) do(ctx context.Context, op func(context.Context, adapters.Browser) error) (err error) {
	l, err := w.borrow(ctx)
	if err != nil {
		return err
	}
	stop := context.AfterFunc(ctx, func() { w.abort(ctx.Err()) })
	defer func() { // even after a panic, or closing would wait for ever
		aborted := !stop()
		if w.loan <- l; aborted {
			if <-w.done; err != nil {
				err = ctx.Err()
			}
		}
	}()
	err = w.explain(op(l.ctx, l.browser))
	if err != nil && err != io.EOF && !adapters.Permanent(err) { //nolint:errorlint // a wrapped EOF is a socket's
		l.err = err
		w.retire()
	}
	return err
}

func (w *Walk) borrow(ctx context.Context) (*loan, error) {
	for loan := w.loan; ctx.Err() == nil; loan = nil {
		select {
		case l := <-loan:
			if w.wanted.Err() == nil && l.ctx.Err() == nil {
				return l, nil
			}
			loan <- l // the walk is ending
		case <-w.done:
			return nil, join(ErrClosed, w.Err())
		case <-ctx.Done():
		}
	}
	return nil, ctx.Err()
}

// Over reports whether the walk has ended.
func (w *Walk) Over() bool { return w.ended() }

// Next returns the next failure, or nil at the end.
func (w *Walk) Next(ctx context.Context) (*Failure, error) {
	var m adapters.Message
	err := w.do(ctx, func(ctx context.Context, b adapters.Browser) (err error) {
		m, err = b.Next(ctx)
		return err
	})
	if err == io.EOF { //nolint:errorlint // a wrapped EOF is a socket's
		return nil, nil //nolint:nilnil // the end
	}
	if err != nil {
		return nil, w.wrap(err)
	}
	rec := record.Take(&m)
	return &Failure{newParcel(&m, rec.Attempt), rec, m.Token}, nil
}

// Remove deletes a failure that this walk returned.
func (w *Walk) Remove(ctx context.Context, f *Failure) error {
	return w.wrap(w.do(ctx, func(ctx context.Context, b adapters.Browser) error { return b.Remove(ctx, f.token) }))
}

func (*Walk) flush(context.Context) error { return nil }
func (*Walk) owed() error                 { return nil }

func (w *Walk) advance(s stage) <-chan struct{} {
	if s >= finishSends {
		w.retire()
	}
	return nil
}

// Fresh returns a copy of the failure that starts its attempts again at to.
func (f *Failure) Fresh(to adapters.Address, traits adapters.Traits) *adapters.Message {
	return copyOf(&f.Parcel, to, traits, &record.Record{Attempt: 1})
}

// Origin returns the address that failed the message, or else fallback.
func (f *Failure) Origin(fallback adapters.Address) adapters.Address {
	for _, kind := range [...]adapters.Kind{adapters.Queue, adapters.Topic} {
		if f.Record.Kind == kind.String() {
			return adapters.Address{Kind: kind, Name: f.Record.Origin, Group: f.Record.Group}
		}
	}
	return fallback
}
