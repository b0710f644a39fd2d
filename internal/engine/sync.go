package engine

import (
	"context"
	"sync"
)

// signal wakes all who wait for a change to what its owner's mutex guards.
type signal struct{ ch chan struct{} }

func (s *signal) broadcast() {
	if s.ch != nil {
		close(s.ch)
		s.ch = nil
	}
}

// await releases mu, which the caller holds, until cond is true or ctx ends.
func (s *signal) await(ctx context.Context, mu *sync.Mutex, cond func() bool) bool {
	for !cond() {
		if ctx.Err() != nil {
			return false
		}
		if s.ch == nil {
			s.ch = make(chan struct{})
		}
		ch := s.ch
		mu.Unlock()
		select {
		case <-ch:
		case <-ctx.Done():
		}
		mu.Lock()
	}
	return true
}

// window bounds the inputs that one source has waiting.
type window chan struct{}

func (w window) enter(ctx context.Context) bool {
	select {
	case w <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (w window) tryEnter() bool {
	select {
	case w <- struct{}{}:
		return true
	default:
		return false
	}
}

func (w window) leave(bool) { <-w }
