package taskhub_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/leasehub/leasehub/internal/testing/hubtest"
	"github.com/leasehub/leasehub/taskhub"
	"github.com/leasehub/leasehub/taskhub/admin"
	"github.com/leasehub/leasehub/worker"
)

var (
	reader        = taskhub.NewWorkflow[string, string]("reader")
	readersParent = taskhub.NewWorkflow[string, string]("readers-parent")
	errand        = taskhub.NewActivity[string, string]("errand")
	nudge         = taskhub.NewSignal[string]("nudge")
)

func TestTheNextRunReadsAnyNumberOfWaitingSignals(t *testing.T) {
	for _, n := range []int{5, 100} {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
				code := reader.Handle(func(f *taskhub.Flow, in string) (string, error) {
					if in == "deaf" {
						return "", f.Sleep(time.Minute)
					}
					got := 0
					for {
						if _, err := word.Within(f, time.Second); errors.Is(err, taskhub.ErrTimeout) {
							return fmt.Sprint(got), nil
						}
						got++
					}
				})
				w.Worker("a", worker.Config{}, code)
				hubtest.Start(w, reader, "deaf", taskhub.ID("x"))
				for i := range n {
					hubtest.Start(w, reader, "", taskhub.ID("x"), word.With(fmt.Sprint(i)))
				}
				w.UntilState("x", taskhub.Completed)
				run := hubtest.Start(w, reader, "", taskhub.ID("x"), word.With("last"))
				got, err := hubtest.Outcome(w, run)
				time.Sleep(5 * time.Minute)
				s := w.Status("x")
				if got != fmt.Sprint(n+1) {
					w.Errorf("read %s of %d (%v); state %s, unread %d", got, n+1, err, s.State, len(s.Unread))
				}
			})
		})
	}
}

func TestAChildThatFailedAndWasReplacedIsListedAndPurged(t *testing.T) {
	hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
		code := reader.Handle(func(f *taskhub.Flow, _ string) (string, error) {
			_, _ = errand.Call(f, "")
			s, _ := word.Receive(f)
			if s == "bad" {
				return "", errors.New("bad")
			}
			return s, nil
		})
		outer := readersParent.Handle(func(f *taskhub.Flow, _ string) (string, error) { return reader.Call(f, "", taskhub.ID("x")) })
		w.Worker("a", worker.Config{}, code, outer, errand.Handle(func(context.Context, string) (string, error) { time.Sleep(5 * time.Second); return "", nil }))
		hubtest.Start(w, readersParent, "")
		w.UntilWaiting("x")
		hubtest.Start(w, reader, "", taskhub.ID("x"), word.With("bad"))
		hubtest.Want(w, hubtest.Start(w, reader, "", taskhub.ID("x"), word.With("good")), "good")
		time.Sleep(10 * time.Minute)
		if n, err := admin.Count(w.Context(), w.Hub, admin.Filter{Name: "reader", States: []taskhub.State{taskhub.Failed}}); n != 1 {
			w.Errorf("%d failed runs are listed: %v", n, err)
		}
		_, err := admin.Purge(w.Context(), w.Hub, admin.Filter{})
		w.Check(err)
		if keys := w.Keys("i:"); len(keys) > 0 {
			w.Errorf("a purge left %q", keys)
		}
	})
}

func TestAnArchivedRunIsNotPendingAndLeavesNoIndexRow(t *testing.T) {
	hubtest.Large(t)
	for _, kind := range []string{"active", "timer"} {
		t.Run(kind, func(t *testing.T) {
			hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
				code := reader.Handle(func(f *taskhub.Flow, _ string) (string, error) {
					if kind == "timer" {
						_, _ = nudge.Within(f, time.Hour)
					} else {
						_, _ = errand.Call(f, "")
					}
					s, _ := word.Receive(f)
					if s == "bad" {
						return "", errors.New("bad")
					}
					return s, nil
				})
				w.Worker("a", worker.Config{}, code, errand.Handle(func(context.Context, string) (string, error) { time.Sleep(2 * time.Second); return "", nil }))
				hubtest.Start(w, reader, "", taskhub.ID("x"), word.With("bad"))
				good := hubtest.Start(w, reader, "", taskhub.ID("x"), word.With("good"))
				if kind == "timer" {
					for range 2 {
						time.Sleep(time.Second)
						w.Check(nudge.Send(w.Context(), w.Hub, "x", ""))
					}
				}
				hubtest.Want(w, good, "good")
				_, err := admin.Purge(w.Context(), w.Hub, admin.Filter{})
				w.Check(err)
				time.Sleep(3 * time.Hour)
				if w.Pending("reader") {
					w.Error("pending 3 h after everything was purged")
				}
				for _, k := range w.Leftovers() {
					if strings.HasPrefix(k, "a:") || strings.HasPrefix(k, "t:") || strings.HasPrefix(k, "b:") {
						w.Errorf("left: %s", k)
					}
				}
			})
		})
	}
}

func TestAStartDoesNotOvertakeTheTerminateThatDropsWaitingSignals(t *testing.T) {
	hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
		w.Worker("a", worker.Config{}, oneAtATimeCode)
		hubtest.Start(w, oneAtATime, "deaf", taskhub.ID("x"), word.With("dropped"))
		w.UntilState("x", taskhub.Completed)
		time.Sleep(time.Minute)
		w.Check(w.Hub.Terminate(w.Context(), "x"))
		hubtest.Want(w, post(w, "", "fresh"), "fresh")
	})
}

func TestARetryDoesNotReadSignalsThatWereDropped(t *testing.T) {
	hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
		var mended atomic.Bool
		w.Worker("a", worker.Config{}, reader.Handle(func(f *taskhub.Flow, _ string) (string, error) {
			if _, err := errand.Call(f, ""); err != nil {
				return "", err
			}
			s, _ := word.Within(f, time.Second)
			return s, nil
		}), errand.Handle(func(context.Context, string) (string, error) {
			if !mended.Load() {
				return "", taskhub.Permanent(errors.New("down"))
			}
			return "", nil
		}))
		run := hubtest.Start(w, reader, "", taskhub.ID("x"), word.With("dropped"))
		w.UntilState("x", taskhub.Failed)
		w.Check(w.Hub.Terminate(w.Context(), "x"))
		time.Sleep(time.Minute)
		mended.Store(true)
		w.Check(w.Hub.Retry(w.Context(), "x"))
		hubtest.Want(w, run, "")
	})
}

func TestArchivesDoNotKeepTheSignalsThatTheyPassedOn(t *testing.T) {
	hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
		const n = 100
		var last *taskhub.Run[string]
		for i := range n {
			last = post(w, "", fmt.Sprint("bad", i))
		}
		w.Worker("a", worker.Config{}, oneAtATimeCode)
		_, _ = hubtest.Outcome(w, last)
		events := 0
		for in, err := range admin.All(w.Context(), w.Hub, admin.Filter{}) {
			w.Check(err)
			events += len(w.Status(in.ID, taskhub.WithHistory()).History.Events())
		}
		if events > 20*n {
			w.Errorf("%d signals left %d stored events", n, events)
		}
	})
}

func TestTheSenderOfAWaitingSignalWaitsForTheRunThatReadsIt(t *testing.T) {
	hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
		w.Worker("a", worker.Config{}, oneAtATimeCode)
		post(w, "deaf", "first")
		second := post(w, "", "second")
		w.UntilState("x", taskhub.Completed)
		ctx, cancel := context.WithTimeout(w.Context(), time.Minute)
		defer cancel()
		_, err := second.Wait(ctx)
		w.WantError(err, context.DeadlineExceeded)

		w.WantError(w.Hub.Purge(w.Context(), "x"), taskhub.ErrUnfinished)
		if n, err := admin.Purge(w.Context(), w.Hub, admin.Filter{}); n != 0 || err != nil {
			w.Errorf("purged %d in which signals wait: %v", n, err)
		}
		w.Check(w.Hub.Terminate(w.Context(), "x"))
		_, err = hubtest.Outcome(w, second)
		w.WantError(err, taskhub.ErrTerminated)
	})
}
