// Package window holds unconfirmed sends, in order and in batches. It has no
// goroutine, lock or clock.
package window

import (
	"slices"

	"github.com/chanmq/chanmq/adapters"
)

const (
	// MaxBytes is how much body and header a window holds before it is full.
	MaxBytes = 16 << 20

	batchCount = 1024
	batchBytes = 1 << 20
	maxSpares  = 16
)

// A Batch is messages that are written together, each with an entry of the
// caller's.
type Batch[E any] struct {
	Messages []adapters.Message
	Entries  []E

	first  uint64 // no message in the batch was added before this one
	bytes  int
	arena  []byte // holds the bodies
	sealed bool   // it has been handed out, so nothing may be added
	flying bool
}

// A Window is full at Limit messages or MaxBytes. It takes more all the same,
// so it is for the caller to wait.
type Window[E any] struct {
	Limit int

	batches []*Batch[E]
	spares  []*Batch[E]
	added   uint64
	count   int
	bytes   int
	flying  int
}

// Len returns how many messages are unconfirmed.
func (w *Window[E]) Len() int { return w.count }

// Full reports whether the caller should stop adding.
func (w *Window[E]) Full() bool { return w.count >= w.Limit || w.bytes >= MaxBytes }

// Flying returns how many batches are between Next and Land.
func (w *Window[E]) Flying() int { return w.flying }

// Unwritten returns how many messages the newest batch holds, if more may join it.
func (w *Window[E]) Unwritten() int {
	if n := len(w.batches); n > 0 && !w.batches[n-1].sealed {
		return len(w.batches[n-1].Messages)
	}
	return 0
}

// Brimming reports whether the batch that Next would return has all the messages
// that a batch can.
func (w *Window[E]) Brimming() bool {
	i := slices.IndexFunc(w.batches, func(b *Batch[E]) bool { return !b.flying })
	return i >= 0 && len(w.batches[i].Messages) == batchCount
}

// Mark names everything added so far, for Passed.
func (w *Window[E]) Mark() uint64 { return w.added }

// Passed reports whether everything added before the mark has left.
func (w *Window[E]) Passed(mark uint64) bool {
	return len(w.batches) == 0 || w.batches[0].first >= mark
}

// Add copies m and its body, and reports whether that began a batch.
func (w *Window[E]) Add(m *adapters.Message, entry E) (began bool) {
	var b *Batch[E]
	if n := len(w.batches); n > 0 {
		b = w.batches[n-1]
	}
	size := SizeOf(m)
	if b == nil || b.sealed || len(b.Messages) == batchCount || max(b.bytes, len(b.arena))+size > batchBytes {
		b, began = w.begin(), true
	}
	start := len(b.arena)
	b.arena = append(b.arena, m.Body...)
	b.Messages = append(b.Messages, *m)
	b.Messages[len(b.Messages)-1].Body = slices.Clip(b.arena[start:])
	b.Entries = append(b.Entries, entry)
	b.bytes += size
	w.bytes += size
	w.count++
	w.added++
	return began
}

// SizeOf is what a message counts toward MaxBytes.
func SizeOf(m *adapters.Message) int {
	size := len(m.Body)
	if m.Header != nil { // even a range over nothing costs
		for key, value := range m.Header {
			size += len(key) + len(value)
		}
	}
	return size
}

func (w *Window[E]) begin() *Batch[E] {
	var b *Batch[E]
	if n := len(w.spares); n > 0 {
		b = w.spares[n-1]
		w.spares = slices.Delete(w.spares, n-1, n)
	} else {
		b = new(Batch[E])
	}
	b.first = w.added
	w.batches = append(w.batches, b)
	return b
}

// Next returns the oldest batch that is not flying, or only its first message if
// single is set, or nil. Messages for which wanted is false leave the window.
func (w *Window[E]) Next(single bool, wanted func(*adapters.Message, *E) bool) *Batch[E] {
	for i := 0; i < len(w.batches); {
		b := w.batches[i]
		if b.flying {
			i++
			continue
		}
		if single && len(b.Messages) > 1 {
			b = w.split(i)
		}
		if w.keep(b, wanted) {
			b.sealed, b.flying = true, true
			w.flying++
			return b
		}
	}
	return nil
}

// split makes a batch of the first message of batch i, and puts it in front.
func (w *Window[E]) split(i int) *Batch[E] {
	rest := w.batches[i]
	head := &Batch[E]{
		Messages: slices.Clone(rest.Messages[:1]), Entries: slices.Clone(rest.Entries[:1]),
		first: rest.first, bytes: SizeOf(&rest.Messages[0]),
	}
	// The head's body stays in the arena, which therefore cannot be reused.
	rest.Messages, rest.Entries, rest.arena = rest.Messages[1:], rest.Entries[1:], nil
	rest.first++
	rest.bytes -= head.bytes
	w.batches = slices.Insert(w.batches, i, head)
	return head
}

// Land ends the flight of b. Messages for which again is true stay, in their
// place, to be sent again; a nil again keeps none.
func (w *Window[E]) Land(b *Batch[E], again func(*adapters.Message, *E) bool) {
	b.flying = false
	w.flying--
	w.keep(b, again)
}

// Rewind ends every flight and keeps its messages. It returns how many they are.
func (w *Window[E]) Rewind() (count int) {
	for _, b := range w.batches {
		if b.flying {
			count += len(b.Messages)
			w.Land(b, func(*adapters.Message, *E) bool { return true })
		}
	}
	return count
}

// Filter removes, in order, the messages that are neither flying nor wanted.
func (w *Window[E]) Filter(wanted func(*adapters.Message, *E) bool) {
	for _, b := range slices.Clone(w.batches) {
		if !b.flying {
			w.keep(b, wanted)
		}
	}
}

// Trim frees the memory kept for later batches.
func (w *Window[E]) Trim() { w.spares = nil }

// keep removes the unwanted messages of b, and b itself if that is all of them.
// It reports whether any are left.
func (w *Window[E]) keep(b *Batch[E], wanted func(*adapters.Message, *E) bool) bool {
	kept, bytes := 0, b.bytes
	for i := 0; wanted != nil && i < len(b.Messages); i++ {
		m := &b.Messages[i]
		if !wanted(m, &b.Entries[i]) {
			bytes -= SizeOf(m)
			continue
		}
		m.Err = nil
		if kept != i {
			b.Messages[kept], b.Entries[kept] = *m, b.Entries[i]
		}
		kept++
	}
	if kept == 0 {
		bytes = 0
	}
	w.count -= len(b.Messages) - kept
	w.bytes -= b.bytes - bytes
	clear(b.Messages[kept:])
	clear(b.Entries[kept:])
	b.Messages, b.Entries, b.bytes = b.Messages[:kept], b.Entries[:kept], bytes
	if kept > 0 {
		return true
	}
	i := slices.Index(w.batches, b)
	w.batches = slices.Delete(w.batches, i, i+1)
	if len(w.spares) < maxSpares && cap(b.arena) <= 2*batchBytes {
		b.arena, b.sealed = b.arena[:0], false
		w.spares = append(w.spares, b)
	}
	return false
}
