package worker_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/leasehub/leasehub/internal/store"
	"github.com/leasehub/leasehub/internal/testing/azuresim"
	"github.com/leasehub/leasehub/internal/testing/hubtest"
	"github.com/leasehub/leasehub/taskhub"
	"github.com/leasehub/leasehub/taskhub/entity"
	"github.com/leasehub/leasehub/worker"
)

func TestAFlowUsedOnAPlainGoroutineBlocksItsInstance(t *testing.T) {
	for name, code := range map[string]func(*taskhub.Flow){
		"with a wait group": func(f *taskhub.Flow) {
			var wg sync.WaitGroup
			for i := range 5 {
				wg.Go(func() { _, _ = addOne.Call(f, i) })
			}
			wg.Wait()
		},
		"with a channel": func(f *taskhub.Flow) {
			done := make(chan int)
			go func() {
				defer close(done)
				n, _ := addOne.Call(f, 1)
				done <- n
			}()
			<-done
		},
		"between turns": func(f *taskhub.Flow) {
			time.AfterFunc(time.Second, func() { f.Timer(time.Second) })
			_, _ = approval.Receive(f)
		},
	} {
		t.Run(name, func(t *testing.T) {
			hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
				var a adder
				w.Worker("a", worker.Config{}, append(a.handlers(), story.Handle(func(f *taskhub.Flow, _ string) (string, error) {
					code(f)
					return "", nil
				}))...)
				run := hubtest.Start(w, story, "")
				wantBlocked(w, run.ID(), "on another goroutine", "taskhub.Go")
				hubtest.Want(w, hubtest.Start(w, addThree, 0), 3)
				w.Check(w.Hub.Terminate(w.Context(), run.ID()))
				w.UntilState(run.ID(), taskhub.Terminated)
			})
		})
	}
}

// supervisor restarts a worker whenever its code ends its process.
type supervisor struct {
	*hubtest.World
	config worker.Config
	deaths int
	died   chan struct{}
	worker *hubtest.Process
}

func newSupervisor(w *hubtest.World) *supervisor {
	return &supervisor{World: w, died: make(chan struct{}, 1)}
}

// crash stands for code that ends its process, and returns when that is gone.
func (s *supervisor) crash(name string) {
	s.Sim.Link(name).Cut()
	select {
	case s.died <- struct{}{}:
	default:
	}
	time.Sleep(time.Second)
}

// run keeps a worker up until it has lived for five minutes. The handlers get its name.
func (s *supervisor) run(handlers func(process string) []taskhub.Handler) {
	s.Helper()
	for {
		name := fmt.Sprint("worker", s.deaths)
		s.worker = s.Worker(name, s.config, handlers(name)...)
		select {
		case <-time.After(5 * time.Minute):
			return
		case <-s.died:
		}
		s.worker.Kill()
		if s.deaths++; s.deaths == 20 {
			s.Fatal("the worker goes on dying")
		}
	}
}

func killerAndNeighbours(s *supervisor, mended *atomic.Bool) func(string) []taskhub.Handler {
	a := &adder{work: time.Millisecond}
	return func(process string) []taskhub.Handler {
		return append(a.handlers(), story.Handle(func(*taskhub.Flow, string) (string, error) {
			if !mended.Load() {
				s.crash(process)
			}
			return "mended", nil
		}))
	}
}

func TestAnInstanceWhoseTurnKillsItsProcessIsBlockedAfterAFewTries(t *testing.T) {
	hubtest.Simulate(t, hubtest.Unkind, func(w *hubtest.World) {
		var mended atomic.Bool
		s := newSupervisor(w)
		killer, neighbours := hubtest.Start(w, story, ""), startMany(w, w.Hub, addThree, 30)
		s.run(killerAndNeighbours(s, &mended))
		wantBlocked(w, killer.ID(), "its worker died", "retry", "terminate")
		wantAdded(w, neighbours)

		w.Check(s.worker.Stop())
		if s.run(killerAndNeighbours(s, &mended)); s.deaths > 5 { // A new owner does not try it again.
			w.Errorf("the worker died %d times", s.deaths)
		}
		mended.Store(true)
		w.Check(w.Hub.Retry(w.Context(), killer.ID()))
		hubtest.Want(w, killer, "mended")
	})
}

func TestWorkersThatDieSoonAfterStartingBlockNoInstance(t *testing.T) {
	hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
		s := newSupervisor(w)
		innocent := hubtest.Start(w, story, "")
		spare := func() bool { return false }
		s.run(func(process string) []taskhub.Handler {
			spare() // The worker before this one is dead already.
			doomed := s.deaths < 8
			if doomed {
				spare = time.AfterFunc(25*time.Second, func() { s.crash(process) }).Stop
			}
			return []taskhub.Handler{story.Handle(func(*taskhub.Flow, string) (string, error) {
				if doomed { // At the worst moment.
					s.crash(process)
				}
				return "done", nil
			})}
		})
		hubtest.Want(w, innocent, "done")
	})
}

func TestAnInstanceWhoseTurnKillsItsProcessSlowlyIsBlocked(t *testing.T) {
	hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
		s := newSupervisor(w)
		killer := hubtest.Start(w, story, "")
		s.config.TurnTimeout = time.Hour
		s.run(func(process string) []taskhub.Handler {
			return []taskhub.Handler{story.Handle(func(*taskhub.Flow, string) (string, error) {
				time.Sleep(45 * time.Second)
				s.crash(process)
				return "", nil
			})}
		})
		wantBlocked(w, killer.ID(), "its worker died")
	})
}

func TestAnEntityThatWaitsForItsLastTryIsNotWokenByItsTimer(t *testing.T) {
	bomb := entity.New[int]("bomb")
	arm, tick, kill := entity.NewOp[int, int](bomb, "arm"), entity.NewOp[int, int](bomb, "tick"), entity.NewOp[int, int](bomb, "kill")
	hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
		var writes atomic.Int32
		s := newSupervisor(w)
		w.Check(arm.Send(w.Context(), w.Hub, "k", 0))
		time.AfterFunc(5*time.Second, func() { _ = kill.Send(w.Context(), w.Hub, "k", 0) }) // The deaths show that it came.
		s.run(func(process string) []taskhub.Handler {
			w.Sim.Link(process).Intercept(func(r azuresim.Request) azuresim.Fault {
				if r.Writes {
					writes.Add(1)
					time.Sleep(10 * time.Millisecond)
				}
				return azuresim.Pass
			})
			return []taskhub.Handler{
				arm.Handle(func(c *entity.Context, _ *int, _ int) (int, error) {
					return 0, tick.Post(c, "other", 0, entity.Delay(55*time.Second)) // It comes due after four deaths, in the wait.
				}),
				tick.Handle(func(*entity.Context, *int, int) (int, error) { return 0, nil }),
				kill.Handle(func(*entity.Context, *int, int) (int, error) {
					s.crash(process)
					return 0, nil
				}),
			}
		})
		if s.deaths != 5 || writes.Load() > 1000 {
			w.Errorf("%d deaths and %d writes", s.deaths, writes.Load())
		}
	}, taskhub.Partitions(1))
}

func TestAnInstanceThatKillsItsProcessCanBeTerminatedWithoutRunning(t *testing.T) {
	hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
		s := newSupervisor(w)
		killer := hubtest.Start(w, story, "")
		handlers := killerAndNeighbours(s, new(atomic.Bool))
		s.run(func(process string) []taskhub.Handler {
			if s.deaths == 2 {
				w.Check(w.Hub.Terminate(w.Context(), killer.ID()))
			}
			return handlers(process)
		})
		if w.UntilState(killer.ID(), taskhub.Terminated); s.deaths != 2 {
			w.Errorf("the worker died %d times after the Terminate", s.deaths-2)
		}
	})
}

func TestOnlyTheJobThatKillsItsProcessFails(t *testing.T) {
	for _, attempts := range []int{1, 5} {
		t.Run(fmt.Sprint(attempts, " attempts"), func(t *testing.T) {
			job := taskhub.NewJob[bool]("job", taskhub.Attempts(attempts))
			hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
				s := newSupervisor(w)
				healthy, err := job.EnqueueAll(w.Context(), w.Hub, make([]bool, 10))
				w.Check(err)
				killer := hubtest.Enqueue(w, job, true)
				s.run(func(process string) []taskhub.Handler {
					return []taskhub.Handler{job.Handle(func(ctx context.Context, kills bool) error {
						if kills && sleep(ctx, time.Second) == nil {
							s.crash(process)
						}
						return sleep(ctx, 3*time.Second)
					})}
				})
				hubtest.Done(w, healthy...)
				_, err = hubtest.Outcome(w, killer)
				w.WantError(err, taskhub.ErrInterrupted)
			})
		})
	}
}

func TestASuspectsResultIsStoredBeforeTheNextSuspectRuns(t *testing.T) {
	job := taskhub.NewJob[int]("job")
	hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
		runs, err := job.EnqueueAll(w.Context(), w.Hub, []int{0, 1})
		w.Check(err)
		for _, name := range []string{"a", "b"} {
			var begun atomic.Int32
			p := w.Worker(name, worker.Config{}, job.Handle(func(ctx context.Context, _ int) error {
				begun.Add(1)
				return sleep(ctx, time.Hour)
			}))
			w.Until("both have begun", func() bool { return begun.Load() == 2 })
			p.Kill()
		}

		// Whichever is second kills its process at once. The first must not have to run again.
		s, first, turn := newSupervisor(w), atomic.Int32{}, atomic.Int32{}
		s.run(func(process string) []taskhub.Handler {
			return []taskhub.Handler{job.Handle(func(ctx context.Context, i int) error {
				switch turn.Add(1) {
				case 1:
					first.Store(int32(i))
					_ = sleep(ctx, 5*time.Second)
					w.Sim.Link(process).Intercept(func(r azuresim.Request) azuresim.Fault {
						if r.Writes && slices.Contains(r.RowKeys, store.InstanceKey(runs[i].ID())) {
							time.Sleep(time.Second)
						}
						return azuresim.Pass
					})
				case 2:
					s.crash(process)
				default:
					if int(first.Load()) == i {
						w.Error("the job that had succeeded ran again")
					}
				}
				return nil
			})}
		})
		hubtest.Done(w, runs...)
	})
}

func TestLongJobsThatLostTwoWorkersAreSoonAllRunningAgain(t *testing.T) {
	job := taskhub.NewJob[int]("long")
	hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
		var begun atomic.Int32
		handler := job.Handle(func(ctx context.Context, _ int) error {
			begun.Add(1)
			return sleep(ctx, 24*time.Hour)
		})
		_, err := job.EnqueueAll(w.Context(), w.Hub, make([]int, 100))
		w.Check(err)
		for n := range int32(3) {
			p, began := w.Worker(fmt.Sprint("worker", n), worker.Config{}, handler), time.Now()
			w.Until("all have begun", func() bool { return begun.Load() == 100*(n+1) })
			if p.Kill(); time.Since(began) > 5*time.Minute {
				w.Errorf("they took %s to begin", time.Since(began))
			}
		}
	})
}

func TestAttemptsThatWaitToRunAloneLeaveTheirSlotsToOthers(t *testing.T) {
	hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
		w.Patience = 10 * time.Hour
		long := taskhub.NewJob[int]("long", taskhub.Attempts(3))
		quick := taskhub.NewJob[int]("quick")
		var running atomic.Int32
		hs := []taskhub.Handler{long.Handle(func(ctx context.Context, _ int) error {
			running.Add(1)
			defer running.Add(-1)
			select {
			case <-time.After(10 * time.Minute):
			case <-ctx.Done():
			}
			return ctx.Err()
		}), quick.Handle(func(context.Context, int) error { return nil })}
		var runs []*taskhub.Run[taskhub.None]
		for i := range 8 {
			runs = append(runs, hubtest.Enqueue(w, long, i))
		}
		for _, name := range []string{"a", "b"} {
			p := w.Worker(name, worker.Config{Concurrency: 8}, hs...)
			time.Sleep(3 * time.Minute)
			p.Kill()
		}
		w.Worker("c", worker.Config{Concurrency: 8}, hs...)
		time.Sleep(time.Minute)
		began, n := time.Now(), running.Load()
		hubtest.Done(w, hubtest.Enqueue(w, quick, 0))
		if d := time.Since(began); d > time.Minute {
			w.Errorf("a new job waited %s while %d of 8 slots ran code", d, n)
		}
		hubtest.Done(w, runs...)
	})
}
