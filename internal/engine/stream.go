package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leasehub/leasehub/internal/history"
	"github.com/leasehub/leasehub/internal/store"
	"github.com/leasehub/leasehub/logging"
)

// How long envelopes wait for an earlier one before that is logged, and before it
// is given up on. An envelope that merely lags is back within seconds.
const (
	stuckAfter = time.Minute
	waiveAfter = 10 * time.Minute
)

// mark is the positions that one message accounts for: its own, and those before
// its envelope that the sender gave up on. The latter are committed with every
// message, or a crash could let them in after later ones.
type mark struct {
	stream       string
	own, skipped store.Span
}

// streams is the state of the streams that are in use.
type streams struct {
	mu     sync.Mutex
	byName map[string]*stream
}

type stream struct {
	applied  store.Positions     // committed
	admitted store.Positions     // and posted
	work     map[uint64][]string // the labels of those that are admitted and not applied
	users    int
	posted   atomic.Int32 // and not yet finished
	waiting  []uint64     // the position that each parked envelope waits for
	used     time.Time
	warned   bool
	changed  signal
}

// use returns a stream, to be given to [streams.release].
func (e *engine) use(ctx context.Context, name string) (*stream, error) {
	s := &e.streams
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byName[name] == nil {
		s.mu.Unlock()
		applied, err := e.p.Positions(ctx, name)
		s.mu.Lock()
		if err != nil {
			return nil, err
		}
		if s.byName == nil {
			s.byName = map[string]*stream{}
		}
		if s.byName[name] == nil { // Nothing commits to a stream that is not here.
			s.byName[name] = &stream{applied: applied, admitted: applied, work: map[uint64][]string{}}
		}
	}
	s.byName[name].users++
	return s.byName[name], nil
}

func (s *streams) release(st *stream) {
	s.mu.Lock()
	defer s.mu.Unlock()
	st.users--
	st.used = time.Now()
}

// forgetIdle drops the streams that have nothing in progress, and reports whether
// any envelope waits for an earlier one.
func (s *streams) forgetIdle() (waiting bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, st := range s.byName {
		waiting = waiting || len(st.waiting) > 0
		// The age is far above the time that a read in use can take.
		if st.users == 0 && st.posted.Load() == 0 && time.Since(st.used) > 5*time.Minute {
			delete(s.byName, name)
		}
	}
	return waiting
}

// with returns the positions that the marks' streams have once they are committed.
func (s *streams) with(marks []mark) map[string]store.Positions {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := map[string]store.Positions{}
	for _, m := range marks {
		p, ok := next[m.stream]
		if !ok {
			p = s.byName[m.stream].applied
			p.Waived = s.byName[m.stream].admitted.Waived
		}
		next[m.stream] = p.With(m.skipped).With(m.own)
	}
	return next
}

// intake is what the head is to say of a stream whose positions are about to be p.
func (s *streams) intake(name string, p store.Positions) store.Intake {
	s.mu.Lock()
	defer s.mu.Unlock()
	st := s.byName[name]
	in := store.Intake{Applied: p, Through: st.admitted.Gap() - 1, Awaited: map[string]store.Span{}}
	for at, labels := range st.work {
		if p.Has(at) {
			continue
		}
		for _, label := range labels {
			span := in.Awaited[label]
			in.Awaited[label] = store.Span{First: min(cmp.Or(span.First, at), at), Last: max(span.Last, at)}
		}
	}
	return in
}

func (s *streams) committed(positions map[string]store.Positions) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, p := range positions {
		s.byName[name].applied = p
		maps.DeleteFunc(s.byName[name].work, func(at uint64, _ []string) bool { return p.Has(at) })
		s.byName[name].changed.broadcast()
	}
}

func (st *stream) ready(env history.Envelope) bool {
	return st.admitted.Gap() > env.Prev
}

var errStopped = errors.New("the partition is no longer served here")

// deliverInOrder posts the messages that are new, after those before them, and
// returns once all are committed.
func (e *engine) deliverInOrder(ctx context.Context, env history.Envelope, a *arrival) error {
	defer a.leave()
	st, err := e.use(ctx, env.Stream)
	if err != nil {
		return err
	}
	s := &e.streams
	defer s.release(st)
	a.wait(ctx)
	if err := e.awaitTurn(ctx, st, env, a.park); err != nil {
		return err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if e.taking.Err() != nil {
		return errStopped
	}
	skipped, refused := store.Span{First: env.Prev + 1, Last: env.First - 1}, false
	st.admitted = st.admitted.With(skipped)
	for i := range env.Messages {
		own := store.Span{First: env.First + uint64(i), Last: env.First + uint64(i)}
		if !st.admitted.Covers(own) && !refused {
			st.posted.Add(1)
			if labels := env.Messages[i].Labels(); labels != nil {
				st.work[own.First] = labels
			}
			refused = !e.post(env.Messages[i].To, input{message: &env.Messages[i], mark: &mark{env.Stream, own, skipped}, done: func(bool) { st.posted.Add(-1) }})
			st.admitted = st.admitted.With(own)
		}
	}
	a.leave()
	st.changed.broadcast()
	if refused || !st.changed.await(ctx, &s.mu, func() bool { return st.applied.Covers(store.Span{First: env.First, Last: env.Last()}) }) {
		return errStopped
	}
	return nil
}

func (e *engine) awaitTurn(ctx context.Context, st *stream, env history.Envelope, park func() error) error {
	s := &e.streams
	s.mu.Lock()
	defer s.mu.Unlock()
	if st.ready(env) {
		return nil
	}
	if err := park(); err != nil {
		return err
	}
	st.waiting = append(st.waiting, env.Prev)
	defer func() {
		i := slices.Index(st.waiting, env.Prev)
		st.waiting = slices.Delete(st.waiting, i, i+1)
	}()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(e.taking, cancel)()
	wait := func(d time.Duration) bool {
		ctx, cancel := context.WithTimeout(ctx, d)
		defer cancel()
		return st.changed.await(ctx, &s.mu, func() bool { return st.ready(env) })
	}

	for before := st.admitted.Gap(); !wait(stuckAfter); before = st.admitted.Gap() {
		if ctx.Err() != nil {
			return errStopped
		}
		if before != st.admitted.Gap() { // It is catching up.
			continue
		}
		if !st.warned {
			st.warned = true
			e.log.WarnContext(ctx, logging.StreamStuck, logging.Stream, env.Stream)
		}
		if !wait(waiveAfter-stuckAfter) && ctx.Err() == nil && before == st.admitted.Gap() {
			e.waive(ctx, st, env.Stream)
		}
	}
	return nil
}

// waive gives up on the stream's gap, up to the lowest envelope that waits, and
// leaves a dead letter to say so. It is called, and returns, with the lock held.
func (e *engine) waive(ctx context.Context, st *stream, name string) {
	first, last := st.admitted.Gap(), slices.Min(st.waiting)
	st.admitted.Waived, st.warned = last, false
	st.changed.broadcast()
	e.streams.mu.Unlock()
	defer e.streams.mu.Lock()
	cause := fmt.Errorf("messages %d to %d of stream %s were acknowledged, and did not arrive in %s; the later ones went ahead", first, last, name, waiveAfter)
	e.persist(ctx, func() error { return e.p.DeadLetter(ctx, history.Envelope{Stream: name, First: first}, cause) })
}
