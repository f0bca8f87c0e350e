package httpsqs

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/chanmq/chanmq/adapters"
)

// oversized reports whether a view failed because its first message is past
// Config.MaxMessageSize.
func oversized(err error) bool { return errors.Is(err, adapters.ErrTooLarge) }

// evict makes way for what is behind an oversized message.
func (q *queue) evict(ctx context.Context, l *lane, index uint64, pos int) error {
	if !l.has(index, pos) {
		return nil
	}
	sum, err := q.setAside(ctx, l, pos)
	if err == nil {
		l.set(index, slot{state: done, sum: sum})
	}
	return err
}

// setAside copies a slot to the side queue for oversized messages, a piece at a
// time, and returns its sum.
func (q *queue) setAside(ctx context.Context, l *lane, pos int) (sum uint32, err error) {
	from, name := q.conn.newLink(), q.name+largeSuffix
	defer from.close()
	from.askNumber(l.target, opView, pos)
	err = from.exchange(ctx, func() error {
		r, err := from.read()
		if err != nil {
			return err
		}
		sum = r.sum()
		to, err := q.link.putStream(ctx, q.conn.cfg.target(name), from.replies.open(r), r.size)
		if err != nil {
			return err
		}
		err = fmt.Errorf("a message was not delivered, and is kept in slot %d of the queue %q: %w",
			to, name, tooLarge(r.size, q.conn.cfg.MaxMessageSize))
		q.conn.notify(adapters.Notice{Kind: adapters.Warning, Name: q.name, Err: err})
		return nil
	})
	return sum, err
}

// putStream stores size bytes from data, and returns their slot, or ErrFull. It
// sends them in chunks, since their length once escaped is not known. The server
// ignores a request that is cut short.
func (l *link) putStream(ctx context.Context, t target, data io.Reader, size int) (pos int, err error) {
	l.begin(t, "put")
	l.header("Transfer-Encoding: chunked\r\n\r\n")
	err = l.exchange(ctx, func() error {
		var chunk []byte
		for piece := make([]byte, writeChunk); size > 0; size -= len(piece) {
			piece = piece[:min(size, len(piece))]
			if _, err := io.ReadFull(data, piece); err != nil {
				return err
			}
			chunk = fmt.Appendf(chunk[:0], "%x\r\n", escapedSize(piece))
			chunk = append(appendEscaped(chunk, piece), "\r\n"...)
			if _, err := l.conn.Write(chunk); err != nil {
				return err
			}
		}
		if _, err := l.conn.Write([]byte("0\r\n\r\n")); err != nil {
			return err
		}
		if pos, err = l.readPut(); err == nil && pos == 0 {
			return ErrFull
		}
		return err
	})
	return pos, err
}
