package taskhub_test

import (
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/leasehub/leasehub/internal/testing/azuresim"
	"github.com/leasehub/leasehub/internal/testing/hubtest"
	"github.com/leasehub/leasehub/taskhub"
	"github.com/leasehub/leasehub/worker"
)

// overtake runs change between a process's read of a row and its first read of a blob.
func overtake(w *hubtest.World, process string, change func()) {
	var done atomic.Bool
	w.Sim.Link(process).Intercept(func(r azuresim.Request) azuresim.Fault {
		if r.Op == azuresim.OpGetBlob && !done.Swap(true) {
			change()
		}
		return azuresim.Pass
	})
}

func TestAWaitThatAPurgeOvertakesFindsNothingAndNoDamage(t *testing.T) {
	hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
		w.Worker("a", worker.Config{}, echoCode)
		run, err := echo.Start(w.Context(), w.Open("reader"), hubtest.Noise(1, 100_000))
		w.Check(err)
		w.UntilState(run.ID(), taskhub.Completed)
		overtake(w, "reader", func() { w.Check(w.Hub.Purge(w.Context(), run.ID())) })
		_, err = run.Wait(w.Context())
		w.WantError(err, taskhub.ErrNotFound)
	})
}

func TestAStatusThatATurnOvertakesShowsTheNewValueAndNoDamage(t *testing.T) {
	first, second := hubtest.Noise(1, 100_000), hubtest.Noise(2, 100_000)
	hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
		w.Worker("a", worker.Config{}, echo.Handle(func(f *taskhub.Flow, _ string) (string, error) {
			for {
				status, err := word.Receive(f)
				if err != nil {
					return "", err
				}
				f.SetStatus(status)
			}
		}))
		run, reader := hubtest.Start(w, echo, ""), w.Open("reader")
		show := func(status string) {
			w.Check(word.Send(w.Context(), w.Hub, run.ID(), status))
			w.Until("the status is set", func() bool { return string(w.Status(run.ID()).Custom) == strconv.Quote(status) })
			time.Sleep(time.Second) // The old value is deleted.
		}
		show(first)
		overtake(w, "reader", func() { show(second) })
		s, err := reader.Status(w.Context(), run.ID())
		if w.Check(err); s.Unreadable != "" || string(s.Custom) != strconv.Quote(second) {
			w.Errorf("the status has %d bytes, and is unreadable for %q", len(s.Custom), s.Unreadable)
		}
	})
}
