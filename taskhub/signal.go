package taskhub

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/leasehub/leasehub/internal/history"
	"github.com/leasehub/leasehub/internal/request"
)

// Signal is the definition of a message of type T to a running workflow.
//
// Signals are kept until the workflow reads them. Those from one sender, which is
// one [Hub] value or one workflow, arrive once each and in the order sent.
type Signal[T any] struct{ def definition }

type (
	// SignalOption is a setting of [NewSignal]. There are none yet.
	SignalOption interface{ applySignal() }
	// SendOption is a setting of one message. There are none yet.
	SendOption interface{ applySend() }
)

// NewSignal defines a signal. Its name has up to 100 bytes.
func NewSignal[T any](name string, _ ...SignalOption) *Signal[T] {
	return &Signal[T]{newDefinition("signal", name)}
}

// Name is the signal's name.
func (s *Signal[T]) Name() string { return s.def.Name }

func (s *Signal[T]) encode(v T) (history.Payload, error) {
	if err := s.def.check(); err != nil {
		return history.Payload{}, err
	}
	return history.Encode(v)
}

func (s *Signal[T]) sendError(id string, err error) error {
	return fmt.Errorf("send signal %q to instance %q: %w", s.def.Name, history.Clip(id, history.MaxID), err)
}

// Send sends the signal to an instance. Once it returns nil, the signal will arrive
// unless the instance finishes first. The error is [ErrNotFound] or [ErrFinished]
// if nobody can receive it.
func (s *Signal[T]) Send(ctx context.Context, hub *Hub, id string, v T, _ ...SendOption) error {
	value, err := s.encode(v)
	if err == nil {
		err = hub.client().Tell(ctx, history.Message{Kind: history.MsgSignal, To: id, Name: s.def.Name, Value: value})
	}
	if err != nil {
		return s.sendError(id, err)
	}
	return nil
}

// SendFrom is Send for workflow code. It waits until the other instance has stored
// the signal.
func (s *Signal[T]) SendFrom(f *Flow, id string, v T, _ ...SendOption) error {
	value, err := s.encode(v)
	if err = errors.Join(err, history.CheckID("id", id)); err != nil {
		return s.sendError(id, err)
	}
	_, err = f.flow().Get(f.flow().Send(id, s.def.Name, value))
	return public(err)
}

// With makes a start into a signal-with-start, which needs an [ID]. If that
// instance is unfinished it gets the signal, and there is no [ErrExists]. Otherwise
// a new one starts, and the signal waits for it. That also happens, at the end of the
// run, if the instance's code had returned or been canceled before the signal came.
//
// As with [Reuse], the new instance replaces a finished one, even one that failed. Its
// history and unread signals are then gone, so consider [SuspendOnFailure].
func (s *Signal[T]) With(v T) StartOption {
	return instanceOption(func(st *request.Start) {
		if st.Signal != "" {
			st.Fail(errors.New("a start takes one signal at most"))
		}
		var err error
		st.Value, err = s.encode(v)
		st.Signal, st.Spec.Reuse = s.def.Name, true
		st.Fail(err)
	})
}

// Receive waits for the next signal. One that does not decode as a T is used up,
// and gives an error.
func (s *Signal[T]) Receive(f *Flow) (T, error) { return s.Next(f).Get(f) }

// Within is Receive with a limit, after which the error is [ErrTimeout].
func (s *Signal[T]) Within(f *Flow, limit time.Duration) (T, error) {
	next := s.Next(f)
	if !next.Ready(f) {
		timer := f.Timer(limit)
		if first, err := First(f, next, timer); err == nil && first == 1 {
			var zero T
			return zero, fmt.Errorf("signal %q: %w after %s", s.def.Name, ErrTimeout, limit)
		}
		timer.Cancel(f)
	}
	return next.Get(f)
}

// Next is the future of the next signal, for [First]. Only Get takes the signal, so
// a future that loses a race loses nothing.
func (s *Signal[T]) Next(f *Flow) *Future[T] {
	if err := s.def.check(); err != nil {
		f.flow().Halt(err)
	}
	return &Future[T]{u: f.flow().Signal(s.def.Name), what: "signal " + s.def.Name}
}
