package nsqmq

import (
	"context"
	"slices"
	"strings"

	"github.com/nsqio/go-nsq"

	"github.com/chanmq/chanmq/adapters"
	"github.com/chanmq/chanmq/internal/wakeup"
)

// A route is where a reply goes: to a topic on the nsqd that its request came
// through, which is the one nsqd that the caller is sure to be listening to.
type route struct{ topic, addr string }

func (r route) String() string { return r.topic + "@" + r.addr }

func parseRoute(name string) route {
	if i := strings.LastIndexByte(name, '@'); i >= 0 {
		return route{topic: name[:i], addr: name[i+1:]}
	}
	return route{topic: name}
}

// A replier publishes replies, each by its own route.
type replier struct {
	conn    *conn
	outlets map[*node]*outlet

	replied      wakeup.Signal
	stopSweeping context.CancelFunc
	swept        chan struct{}
}

func newReplier(c *conn) *replier {
	ctx, cancel := context.WithCancel(c.life)
	r := &replier{
		conn: c, outlets: map[*node]*outlet{},
		replied: wakeup.NewSignal(), stopSweeping: cancel, swept: make(chan struct{}),
	}
	go func() {
		defer close(r.swept)
		c.keepSweeping(ctx, r.replied)
	}()
	return r
}

// A parcel is the part of a batch that goes through one outlet.
type parcel struct {
	outlet *outlet
	writer *batchWriter
	mark   uint64
}

func (r *replier) Publish(ctx context.Context, batch []adapters.Message) func(context.Context) error {
	var parcels []parcel
	for len(batch) > 0 {
		n := 1
		for n < len(batch) && batch[n].Name == batch[0].Name {
			n++
		}
		var err error
		if parcels, err = r.pack(ctx, parcels, batch[:n]); err != nil {
			return func(context.Context) error { return err }
		}
		batch = batch[n:]
	}
	for i, p := range parcels {
		parcels[i] = parcel{outlet: p.outlet, mark: p.outlet.publish(ctx, p.writer)}
	}
	return func(ctx context.Context) error {
		for _, p := range parcels {
			if err := p.outlet.confirm(ctx, p.mark); err != nil {
				return err
			}
		}
		return nil
	}
}

// pack adds replies that share a route to the parcel for it.
func (r *replier) pack(ctx context.Context, parcels []parcel, replies []adapters.Message) ([]parcel, error) {
	to := parseRoute(replies[0].Name)
	if !nsq.IsValidTopicName(to.topic) {
		return parcels, nil // they have nowhere to go
	}
	o, err := r.outletFor(ctx, to.addr)
	if err != nil {
		return nil, err
	}
	if r.conn.replied.note(route{topic: to.topic, addr: o.addr}) {
		r.replied.Raise()
	}
	i := slices.IndexFunc(parcels, func(p parcel) bool { return p.outlet == o })
	if i < 0 {
		i, parcels = len(parcels), append(parcels, parcel{outlet: o, writer: o.newBatch()})
	}
	for j := range replies {
		if err := parcels[i].writer.add(to.topic, &replies[j]); err != nil {
			replies[j].Err = err
		}
	}
	return parcels, nil
}

// outletFor returns an outlet to the nsqd at addr or, if that is down, to any.
func (r *replier) outletFor(ctx context.Context, addr string) (*outlet, error) {
	for n, o := range r.outlets {
		if n.addr == addr && n.up() {
			return o, nil
		}
	}
	nodes := r.conn.upNodes()
	if i := slices.IndexFunc(nodes, func(n *node) bool { return n.addr == addr }); i >= 0 {
		nodes = nodes[i:]
	}
	if len(nodes) > 0 && r.outlets[nodes[0]] != nil {
		return r.outlets[nodes[0]], nil
	}
	o, err := r.conn.openOutlet(ctx, nodes[:min(len(nodes), 1)], source{})
	if err == nil {
		r.outlets[o.node] = o
	}
	return o, err
}

func (r *replier) Close(ctx context.Context) error {
	r.stopSweeping()
	<-r.swept
	for _, o := range r.outlets {
		o.cut()
	}
	ctx, cancel := context.WithTimeout(ctx, straggle)
	defer cancel()
	r.conn.sweep(ctx, 0)
	return nil
}
