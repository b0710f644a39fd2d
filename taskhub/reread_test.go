package taskhub_test

import (
	"context"
	"iter"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/leasehub/leasehub/internal/store"
	"github.com/leasehub/leasehub/internal/testing/azuresim"
	"github.com/leasehub/leasehub/internal/testing/hubtest"
	"github.com/leasehub/leasehub/taskhub"
	"github.com/leasehub/leasehub/worker"
)

// overtake runs change between the process "reader"'s read of a row and of a blob, the first n times.
func overtake(w *hubtest.World, n int32, change func()) {
	var reads atomic.Int32
	w.Sim.Link("reader").Intercept(func(r azuresim.Request) azuresim.Fault {
		if r.Op == azuresim.OpGetBlob && reads.Add(1) <= n {
			change()
		}
		return azuresim.Pass
	})
}

func loseBlobs(w *hubtest.World) {
	for _, name := range w.Blobs() {
		w.Check(w.Clients().Container("lh-"+w.HubName+"-blobs").Delete(w.Context(), name))
	}
}

func TestAWaitThatAPurgeOvertakesFindsNothingAndNoDamage(t *testing.T) {
	hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
		w.Worker("a", worker.Config{}, echoCode)
		run, err := echo.Start(w.Context(), w.Open("reader"), hubtest.Noise(1, 100_000))
		w.Check(err)
		w.UntilState(run.ID(), taskhub.Completed)
		overtake(w, 1, func() { w.Check(w.Hub.Purge(w.Context(), run.ID())) })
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
		overtake(w, 12, change)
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
		overtake(w, 1, func() { w.Check(w.Hub.Purge(w.Context(), run.ID())) })
		_, err = reader.Rerun(w.Context(), run.ID(), sleep)
		w.WantError(err, taskhub.ErrNotFound)
	})
}

func TestAFeedsReaderTellsAPurgeFromDamage(t *testing.T) {
	const id = "story"
	type change = func(*hubtest.World)
	purge := func(w *hubtest.World) { w.Check(w.Hub.Purge(w.Context(), id)) }
	reuseID := func(w *hubtest.World) {
		hubtest.Want(w, hubtest.Start(w, echo, "", taskhub.ID(id), taskhub.Reuse()), "")
	}
	for name, c := range map[string]struct {
		items, size int
		changes     []change
		want        error
	}{
		"a large item is purged":            {1, 100_000, []change{purge}, taskhub.ErrNotFound},
		"a page of items is purged":         {400, 2_000, []change{purge}, taskhub.ErrNotFound},
		"a large item is lost":              {1, 100_000, []change{loseBlobs}, store.ErrDamaged},
		"a replaced run's is lost":          {1, 100_000, []change{reuseID, loseBlobs}, store.ErrDamaged},
		"a replaced run's is purged":        {1, 100_000, []change{reuseID, purge}, taskhub.ErrNotFound},
		"a purged run's id is reused":       {1, 100_000, []change{purge, reuseID}, taskhub.ErrNotFound},
		"a purged run's id is reused twice": {1, 100_000, []change{purge, reuseID, reuseID}, taskhub.ErrNotFound},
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
				run, reader := hubtest.Start(w, echo, "", taskhub.ID(id)), w.Open("reader")
				w.UntilState(run.ID(), taskhub.Completed)
				overtake(w, 1, func() {
					for _, change := range c.changes {
						change(w)
					}
				})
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
		overtake(w, 1, func() { w.Check(w.Hub.Purge(w.Context(), run.ID())) })
		var last error
		for s, err := range reader.Watch(w.Context(), run.ID()) {
			if last = err; err == nil {
				w.Errorf("saw a status that is unreadable for %q", s.Unreadable)
			}
		}
		w.WantError(last, taskhub.ErrNotFound)
	})
}

// wantDamagedEnd calls each after every status, and checks the last.
func wantDamagedEnd(w *hubtest.World, statuses iter.Seq2[*taskhub.Status, error], state taskhub.State, each func()) {
	var last *taskhub.Status
	for s, err := range statuses {
		w.Check(err)
		last = s
		each()
	}
	if last.State != state || last.Unreadable == "" {
		w.Errorf("the watch ended as %s, unreadable for %q", last.State, last.Unreadable)
	}
}

func TestAWatchOfADamagedRunEndsInItsFinalState(t *testing.T) {
	const id = "damaged"
	code := echo.Handle(func(f *taskhub.Flow, in string) (_ string, err error) {
		for in == "busy" && err == nil {
			err = f.Sleep(time.Second)
		}
		if err == nil {
			_, err = word.Receive(f)
		}
		return hubtest.Noise(1, 100_000), err
	})
	for name, test := range map[string]func(*hubtest.World, *taskhub.Hub){
		"although a read is refused": func(w *hubtest.World, reader *taskhub.Hub) {
			w.Check(word.Send(w.Context(), w.Hub, id, ""))
			w.UntilState(id, taskhub.Completed)
			loseBlobs(w)
			var missed atomic.Bool
			w.Sim.Link("reader").Intercept(func(r azuresim.Request) azuresim.Fault {
				if missed.Swap(r.Op == azuresim.OpGetBlob || missed.Load()) && r.Op == azuresim.OpGetRow {
					return azuresim.Status(400, "InvalidInput")
				}
				return azuresim.Pass
			})
			wantDamagedEnd(w, reader.Watch(w.Context(), id), taskhub.Completed, func() {})
		},
		"although a busy run has taken its id": func(w *hubtest.World, reader *taskhub.Hub) {
			ctx, cancel := context.WithTimeout(w.Context(), time.Minute)
			defer cancel()
			wantDamagedEnd(w, reader.Watch(ctx, id), taskhub.Completed, sync.OnceFunc(func() {
				w.Check(word.Send(ctx, w.Hub, id, ""))
				w.UntilState(id, taskhub.Completed)
				hubtest.Start(w, echo, "busy", taskhub.ID(id), taskhub.Reuse())
				time.Sleep(15 * time.Second)
				loseBlobs(w)
				overtake(w, 100, func() { time.Sleep(2 * time.Second) })
			}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
				w.Worker("a", worker.Config{}, code)
				hubtest.Start(w, echo, "", taskhub.ID(id))
				w.UntilWaiting(id)
				test(w, w.Open("reader"))
			})
		})
	}
}

// slowCodec counts the values that it decodes, and takes a tenth of a second for each.
type slowCodec struct {
	hubtest.Mirror
	decoded atomic.Int32
}

func (c *slowCodec) Decode(ctx context.Context, data []byte) ([]byte, error) {
	c.decoded.Add(1)
	time.Sleep(100 * time.Millisecond)
	return c.Mirror.Decode(ctx, data)
}

func TestALongHistoryIsReadOnceWhileTheCustomStatusKeepsChanging(t *testing.T) {
	const signals = 30
	for name, c := range map[string]struct {
		size   int
		missed int32
	}{
		"small values": {10, 0},
		"large values, and the status is replaced before it is read": {100_000, 1},
	} {
		t.Run(name, func(t *testing.T) {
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
				var codec slowCodec
				run, reader := hubtest.Start(w, echo, ""), w.Open("reader", taskhub.WithCodec(&codec))
				for n := range uint64(signals) {
					w.Check(word.Send(w.Context(), w.Hub, run.ID(), hubtest.Noise(n, c.size)))
				}
				time.Sleep(10*time.Second + 500*time.Millisecond)
				overtake(w, c.missed, func() { time.Sleep(2 * time.Second) })
				s, err := reader.Status(w.Context(), run.ID(), taskhub.WithHistory())
				if w.Check(err); s.Unreadable != "" || codec.decoded.Load() < signals || codec.decoded.Load() >= 2*signals {
					w.Errorf("after %d values, the status is unreadable for %q", codec.decoded.Load(), s.Unreadable)
				}
			}, taskhub.WithCodec(hubtest.Mirror{}))
		})
	}
}
