package taskhub_test

import (
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/leasehub/leasehub/internal/store"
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

func TestARerunThatAPurgeOvertakesFindsNothingAndNoDamage(t *testing.T) {
	hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
		w.Worker("a", worker.Config{}, echo.Handle(func(f *taskhub.Flow, _ string) (string, error) { return "", f.Sleep(time.Second) }))
		run, reader := hubtest.Start(w, echo, hubtest.Noise(1, 100_000)), w.Open("reader")
		w.UntilState(run.ID(), taskhub.Completed)
		const sleep = 2 // Step 1 is the start.
		_, err := reader.Rerun(w.Context(), run.ID(), sleep)
		w.Check(err)
		overtake(w, "reader", 1, func() { w.Check(w.Hub.Purge(w.Context(), run.ID())) })
		_, err = reader.Rerun(w.Context(), run.ID(), sleep)
		w.WantError(err, taskhub.ErrNotFound)
	})
}

func TestAFeedsReaderTellsAPurgeFromDamage(t *testing.T) {
	purge := func(w *hubtest.World, id string) { w.Check(w.Hub.Purge(w.Context(), id)) }
	loseBlobs := func(w *hubtest.World, _ string) {
		for _, name := range w.Blobs() {
			w.Check(w.Clients().Container("lh-"+w.HubName+"-blobs").Delete(w.Context(), name))
		}
	}
	reuseID := func(w *hubtest.World, id string) {
		hubtest.Want(w, hubtest.Start(w, echo, "", taskhub.ID(id), taskhub.Reuse()), "")
	}
	both := func(first, second func(*hubtest.World, string)) func(*hubtest.World, string) {
		return func(w *hubtest.World, id string) { first(w, id); second(w, id) }
	}
	for name, c := range map[string]struct {
		items, size int
		change      func(w *hubtest.World, id string)
		want        error
	}{
		"a large item is purged":      {1, 100_000, purge, taskhub.ErrNotFound},
		"a page of items is purged":   {400, 2_000, purge, taskhub.ErrNotFound},
		"a large item is lost":        {1, 100_000, loseBlobs, store.ErrDamaged},
		"a replaced run's is lost":    {1, 100_000, both(reuseID, loseBlobs), store.ErrDamaged},
		"a replaced run's is purged":  {1, 100_000, both(reuseID, purge), taskhub.ErrNotFound},
		"a purged run's id is reused": {1, 100_000, both(purge, reuseID), taskhub.ErrNotFound},
	} {
		t.Run(name, func(t *testing.T) {
			hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
				lines := taskhub.NewFeed[string]("lines")
				w.Worker("a", worker.Config{}, echo.Handle(func(f *taskhub.Flow, _ string) (_ string, err error) {
					for i := 0; i < c.items && err == nil; i++ {
						err = lines.Write(f, hubtest.Noise(uint64(i), c.size))
					}
					return "", err
				}))
				run, reader := hubtest.Start(w, echo, "", taskhub.ID("story")), w.Open("reader")
				w.UntilState(run.ID(), taskhub.Completed)
				overtake(w, "reader", 1, func() { c.change(w, run.ID()) })
				var last error
				for _, err := range lines.Read(w.Context(), reader, run.ID(), 0) {
					last = err
				}
				w.WantError(last, c.want)
			})
		})
	}
}

func TestAWatchThatAPurgeOvertakesFindsNothingAndNoDamage(t *testing.T) {
	hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
		w.Worker("a", worker.Config{}, echoCode)
		run, reader := hubtest.Start(w, echo, hubtest.Noise(1, 100_000)), w.Open("reader")
		w.UntilState(run.ID(), taskhub.Completed)
		overtake(w, "reader", 1, func() { w.Check(w.Hub.Purge(w.Context(), run.ID())) })
		var last error
		for s, err := range reader.Watch(w.Context(), run.ID()) {
			if last = err; err == nil {
				w.Errorf("saw a status that is unreadable for %q", s.Unreadable)
			}
		}
		w.WantError(last, taskhub.ErrNotFound)
	})
}

func TestAStatusWithALongHistoryIsReadOnceWhileItsCustomValueKeepsChanging(t *testing.T) {
	const signals = 30
	hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
		w.Worker("a", worker.Config{}, echo.Handle(func(f *taskhub.Flow, _ string) (_ string, err error) {
			for n := uint64(0); err == nil; n++ {
				if f.SetStatus(hubtest.Noise(n, 100_000)); n < signals {
					_, err = word.Receive(f)
				} else {
					err = f.Sleep(time.Second)
				}
			}
			return "", err
		}))
		run, reader := hubtest.Start(w, echo, ""), w.Open("reader")
		for n := range uint64(signals) {
			w.Check(word.Send(w.Context(), w.Hub, run.ID(), hubtest.Noise(n, 100_000)))
		}
		time.Sleep(10 * time.Second)
		reads := 0
		overtake(w, "reader", 3*signals, func() { reads++; time.Sleep(100 * time.Millisecond) })
		s, err := reader.Status(w.Context(), run.ID(), taskhub.WithHistory())
		if w.Check(err); s.Unreadable != "" || reads < signals || reads >= 2*signals {
			w.Errorf("after %d reads of blobs, the status is unreadable for %q", reads, s.Unreadable)
		}
	})
}
