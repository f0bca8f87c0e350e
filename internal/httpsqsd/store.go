package httpsqsd

import (
	"fmt"
	"strconv"
	"sync"
)

const (
	maxName         = 256
	maxNumber       = 1_000_000_000
	defaultCapacity = 1_000_000
)

// A store holds every queue. Like the real server it does one request at a time.
type store struct {
	password string

	mu     sync.Mutex
	queues map[string]*queue
	data   *heap
}

// A queue is a ring. put and get are the slots last written and last taken,
// from 1. Taking a message, or a reset, leaves its slot as it was.
type queue struct {
	capacity, put, get int
	slots              []extent
}

func (s *store) answer(req *request, rep *reply) error {
	*rep = reply{body: rep.body[:0]}
	if s.password != "" && string(req.auth) != s.password {
		rep.say("HTTPSQS_AUTH_FAILED")
		return nil
	}
	if req.name == nil || len(req.name) > maxName {
		rep.say("HTTPSQS_ERROR")
		return nil
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	q := s.queues[string(req.name)]
	if q == nil {
		q = &queue{capacity: defaultCapacity}
		if string(req.opt) == "put" || string(req.opt) == "maxqueue" {
			s.queues[string(req.name)] = q
		}
	}
	switch opt, pos, num := req.opt, number(req.pos), number(req.num); {
	case string(opt) == "put":
		return s.put(q, req, rep)
	case string(opt) == "get":
		return s.get(q, rep)
	case string(opt) == "view" && pos >= 1:
		return s.view(q, pos, rep)
	case string(opt) == "status_json" || string(opt) == "status":
		rep.body = q.describe(rep.body, req.name, string(opt) == "status_json")
	case string(opt) == "reset":
		q.capacity, q.put, q.get = defaultCapacity, 0, 0
		rep.say("HTTPSQS_RESET_OK")
	case string(opt) == "maxqueue" && num >= 10:
		rep.say(q.resize(num))
	case string(opt) == "synctime" && num >= 1:
		rep.say("HTTPSQS_SYNCTIME_OK")
	default:
		rep.say("HTTPSQS_ERROR")
	}
	return nil
}

// number returns 0 for a parameter that is missing or out of range.
func number(text []byte) int {
	if len(text) == 0 {
		return 0
	}
	n, err := strconv.Atoi(string(text))
	if err != nil || n > maxNumber {
		return 0
	}
	return n
}

func (s *store) put(q *queue, req *request, rep *reply) error {
	text := req.body
	if len(text) == 0 {
		text = req.data
	}
	next := q.put%q.capacity + 1
	switch {
	case text == nil:
		rep.say("HTTPSQS_PUT_ERROR")
		return nil
	case next == max(q.get, 1) && q.put > 0:
		rep.say("HTTPSQS_PUT_END")
		return nil
	}
	at, err := s.data.add(unescape(text))
	if err != nil {
		return err
	}
	if next > len(q.slots) {
		q.slots = append(q.slots, extent{})
	}
	q.slots[next-1], q.put, rep.pos = at, next, next
	rep.say("HTTPSQS_PUT_OK")
	return nil
}

func (s *store) get(q *queue, rep *reply) error {
	if q.get == q.put {
		rep.say("HTTPSQS_GET_END")
		return nil
	}
	q.get = q.get%q.capacity + 1
	rep.pos = q.get
	return s.view(q, q.get, rep)
}

func (s *store) view(q *queue, pos int, rep *reply) (err error) {
	if pos <= len(q.slots) {
		rep.body, err = s.data.read(rep.body, q.slots[pos-1])
	}
	return err
}

func (q *queue) resize(capacity int) string {
	if capacity < q.put || q.put < q.get {
		return "HTTPSQS_MAXQUEUE_CANCEL"
	}
	q.capacity = capacity
	return "HTTPSQS_MAXQUEUE_OK"
}

func (q *queue) describe(dst, name []byte, asJSON bool) []byte {
	unread, lap := q.put-q.get, "1st"
	if unread < 0 {
		unread, lap = unread+q.capacity, "2nd"
	}
	if asJSON {
		// The real server does not escape the name.
		return fmt.Appendf(dst, `{"name":"%s","maxqueue":%d,"putpos":%d,"putlap":%c,"getpos":%d,"getlap":1,"unread":%d}`+"\n",
			name, q.capacity, q.put, lap[0], q.get, unread)
	}
	return fmt.Appendf(dst, `HTTP Simple Queue Service v1.7
------------------------------
Queue Name: %s
Maximum number of queues: %d
Put position of queue (%s lap): %d
Get position of queue (1st lap): %d
Number of unread queue: %d
`, name, q.capacity, lap, q.put, q.get, unread)
}
