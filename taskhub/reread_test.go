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

// overtake runs change between a process's read of a row and its read of a blob, the first n times.
func overtake(w *hubtest.World, process string, n int32, change func()) {
	var reads atomic.Int32
	w.Sim.Link(process).Intercept(func(r azuresim.Request) azuresim.Fault {
		if r.Op == azuresim.OpGetBlob && reads.Add(1) <= n {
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
		overtake(w, "reader", 1, func() { w.Check(w.Hub.Purge(w.Context(), run.ID())) })
		_, err = run.Wait(w.Context())
		w.WantError(err, taskhub.ErrNotFound)
	})
}

func TestAStatusThatTurnsKeepOvertakingShowsTheLatestValueAndNoDamage(t *testing.T) {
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
		status := hubtest.Noise(1, 100_000)
		change := func() {
			status += "!"
			w.Check(word.Send(w.Context(), w.Hub, run.ID(), status))
			w.Until("the status is set", func() bool { return string(w.Status(run.ID()).Custom) == strconv.Quote(status) })
			time.Sleep(time.Second) // The old value is deleted.
		}
		change()
		overtake(w, "reader", 12, change)
		s, err := reader.Status(w.Context(), run.ID())
		if w.Check(err); s.Unreadable != "" || string(s.Custom) != strconv.Quote(status) {
			w.Errorf("the status has %d bytes, and is unreadable for %q", len(s.Custom), s.Unreadable)
		}
	})
}
