package worker_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/leasehub/leasehub/internal/testing/azuresim"
	"github.com/leasehub/leasehub/internal/testing/hubtest"
	"github.com/leasehub/leasehub/taskhub"
	"github.com/leasehub/leasehub/worker"
)

var (
	approval = taskhub.NewSignal[string]("approval")
	// await gives what it was sent within its time, or "timeout".
	await     = taskhub.NewWorkflow[time.Duration, string]("await")
	awaitCode = await.Handle(func(f *taskhub.Flow, limit time.Duration) (string, error) {
		answer, err := approval.Within(f, limit)
		if errors.Is(err, taskhub.ErrTimeout) {
			return "timeout", nil
		}
		return answer, err
	})
)

func startAwaiting(w *hubtest.World, n int, limit time.Duration) (runs []*taskhub.Run[string]) {
	w.Helper()
	for range n {
		runs = append(runs, hubtest.Start(w, await, limit))
	}
	for _, run := range runs {
		w.UntilWaiting(run.ID())
	}
	return runs
}

func TestASignalSentInTimeBeatsItsTimeoutAcrossAFailover(t *testing.T) {
	hubtest.Simulate(t, hubtest.Unkind, func(w *hubtest.World) {
		first := w.Worker("a", worker.Config{}, awaitCode)
		runs := startAwaiting(w, 10, 8*time.Second)
		first.Kill()
		w.Worker("b", worker.Config{}, awaitCode)
		for _, run := range runs {
			w.Check(approval.Send(w.Context(), w.Hub, run.ID(), "yes"))
		}
		for _, run := range runs {
			hubtest.Want(w, run, "yes")
		}
	})
}

func TestASignalStoredBeforeItsDeadlineBeatsItOnAzurite(t *testing.T) {
	hubtest.Large(t)
	t.Parallel()
	w := hubtest.OnAzurite(t)
	cfg := worker.Config{LeaseDuration: 2 * time.Second}
	first := w.Worker("a", cfg, awaitCode)
	runs := startAwaiting(w, 10, 20*time.Second)
	due := w.Status(runs[9].ID()).Steps[0].Due
	first.Kill()
	for _, run := range runs {
		w.Check(approval.Send(w.Context(), w.Hub, run.ID(), "yes"))
	}
	w.Until("the deadline has passed", func() bool { return time.Since(due) > time.Second })
	w.Worker("b", cfg, awaitCode)
	for _, run := range runs {
		hubtest.Want(w, run, "yes")
	}
}

func TestWithNoWorkerUpASignalCountsByWhenItWasSent(t *testing.T) {
	hubtest.Simulate(t, hubtest.Unkind, func(w *hubtest.World) {
		first := w.Worker("a", worker.Config{}, awaitCode)
		runs := startAwaiting(w, 80, time.Minute)
		first.Kill()
		for _, run := range runs[:40] {
			w.Check(approval.Send(w.Context(), w.Hub, run.ID(), "yes"))
		}
		time.Sleep(2 * time.Minute)
		for _, run := range runs[40:] {
			w.Check(approval.Send(w.Context(), w.Hub, run.ID(), "too late"))
		}
		w.Worker("b", worker.Config{}, awaitCode)
		for i, run := range runs {
			hubtest.Want(w, run, map[bool]string{true: "yes", false: "timeout"}[i < 40])
		}
	})
}

func TestASignalThatADeadOwnerLeftHiddenBeatsItsTimeout(t *testing.T) {
	hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
		cfg := worker.Config{LeaseDuration: time.Second}
		first := w.Worker("a", cfg, awaitCode)
		run := startAwaiting(w, 1, 5*time.Second)[0]
		first.Link.Intercept(failing(azuresim.OpDequeue, azuresim.LoseReply))
		w.Check(approval.Send(w.Context(), w.Hub, run.ID(), "yes"))
		time.Sleep(2 * time.Second)
		first.Kill()
		w.Worker("b", cfg, awaitCode)
		hubtest.Want(w, run, "yes")
	})
}

func TestASignalSentInTimeBeatsItsTimeoutThoughALateCopyIsReadFirst(t *testing.T) {
	hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
		first := w.Worker("a", worker.Config{}, awaitCode)
		run := startAwaiting(w, 1, 5*time.Second)[0]
		w.Check(first.Stop())
		sender := w.Open("sender")
		var tried atomic.Bool
		w.Sim.Link("sender").Intercept(func(r azuresim.Request) azuresim.Fault {
			if r.Op == azuresim.OpEnqueue && !tried.Swap(true) {
				return azuresim.Late(10 * time.Second)
			}
			return azuresim.Pass
		})
		w.Check(approval.Send(w.Context(), sender, run.ID(), "yes"))

		// The test plays a dead owner that has hidden the copy that was acknowledged.
		_, err := w.Clients().Queue("lh-test-part-000").Dequeue(w.Context(), 32, 15*time.Second)
		w.Check(err)
		time.Sleep(11 * time.Second)
		w.Worker("b", worker.Config{}, awaitCode)
		hubtest.Want(w, run, "yes")
	}, taskhub.Partitions(1))
}

func TestASignalThatAPausedOwnerHidesOnceMoreBeatsItsTimeout(t *testing.T) {
	hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
		first := w.Worker("a", worker.Config{}, awaitCode)
		run := startAwaiting(w, 1, 2*time.Second)[0]
		w.Check(first.Stop())
		w.Check(approval.Send(w.Context(), w.Hub, run.ID(), "yes"))

		// The test plays an owner that holds the signal, and wakes just in time to renew it.
		queue := w.Clients().Queue("lh-test-part-000")
		held, err := queue.Dequeue(w.Context(), 1, 10*time.Second)
		w.Check(err)
		w.Worker("b", worker.Config{}, awaitCode)
		time.Sleep(9 * time.Second)
		_, err = queue.Hide(w.Context(), held[0], 10*time.Second)
		w.Check(err)
		hubtest.Want(w, run, "yes")
	}, taskhub.Partitions(1))
}

func TestATimerIsOnTimeWhileItsQueueIsBusy(t *testing.T) {
	hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
		noise := taskhub.NewSignal[int]("noise")
		w.Worker("a", worker.Config{}, awaitCode)
		sink := startAwaiting(w, 1, time.Hour)[0]
		time.Sleep(time.Minute)
		ctx, stop := context.WithCancel(w.Context())
		var senders sync.WaitGroup
		for i := range 3 {
			hub := w.Open(fmt.Sprint("sender", i))
			senders.Go(func() {
				for ctx.Err() == nil {
					_ = noise.Send(ctx, hub, sink.ID(), i) // It fails once the test is over.
				}
			})
		}
		began := time.Now()
		hubtest.Want(w, hubtest.Start(w, await, 2*time.Second), "timeout")
		took := time.Since(began)
		stop()
		if senders.Wait(); took > 3500*time.Millisecond {
			w.Errorf("a wait of 2 s took %s", took)
		}
	}, taskhub.Partitions(1))
}

func TestACancelSentInTimeStopsWhatWasDueLater(t *testing.T) {
	later, job := taskhub.NewWorkflow[int, int]("later"), taskhub.NewJob[int]("delayed")
	hubtest.Simulate(t, hubtest.Unkind, func(w *hubtest.World) {
		var ran atomic.Int32
		handlers := []taskhub.Handler{
			later.Handle(func(f *taskhub.Flow, _ int) (int, error) { return 0, f.Sleep(time.Minute) }),
			job.Handle(func(context.Context, int) error { ran.Add(1); return nil }),
		}
		first := w.Worker("a", worker.Config{}, handlers...)
		ids := []string{hubtest.Enqueue(w, job, 0, taskhub.Delay(time.Minute)).ID(), hubtest.Start(w, later, 0).ID()}
		w.UntilWaiting(ids[1])
		first.Kill()
		ids = append(ids, hubtest.Enqueue(w, job, 0, taskhub.Delay(time.Minute)).ID())
		for _, id := range ids {
			w.Check(w.Hub.Cancel(w.Context(), id))
		}
		time.Sleep(2 * time.Minute)
		w.Worker("b", worker.Config{}, handlers...)
		for _, id := range ids {
			if s := w.UntilStatus(id, "ends", func(s *taskhub.Status) bool { return s.State.Final() }); s.State != taskhub.Canceled || ran.Load() > 0 {
				w.Errorf("the %s is %s, and the job ran %d times", s.Kind, s.State, ran.Load())
			}
		}
	})
}

func TestACompletionByTokenInTimeBeatsTheAttemptsTimeout(t *testing.T) {
	sign := taskhub.NewActivity[int, string]("sign", taskhub.Timeout(time.Minute), taskhub.Attempts(1))
	contract := taskhub.NewWorkflow[int, string]("contract")
	hubtest.Simulate(t, hubtest.Unkind, func(w *hubtest.World) {
		tokens := make(chan string, 1)
		handlers := []taskhub.Handler{
			contract.Handle(func(f *taskhub.Flow, n int) (string, error) { return sign.Call(f, n) }),
			sign.Handle(func(ctx context.Context, _ int) (string, error) {
				tokens <- taskhub.AttemptOf(ctx).Token
				return "", taskhub.ErrLater
			}),
		}
		first := w.Worker("a", worker.Config{}, handlers...)
		run := hubtest.Start(w, contract, 0)
		w.UntilStatus(run.ID(), "is outside", func(s *taskhub.Status) bool { return len(s.Steps) == 1 && s.Steps[0].Stage == "outside" })
		first.Kill()
		w.Check(sign.Complete(w.Context(), w.Hub, <-tokens, "signed"))
		time.Sleep(2 * time.Minute)
		w.Worker("b", worker.Config{}, handlers...)
		hubtest.Want(w, run, "signed")
	})
}

// The child's result is stuck in the outbox of a partition whose owner cannot send.
func TestAChildThatEndedInTimeBeatsItsParentsTimer(t *testing.T) {
	race := taskhub.NewWorkflow[string, string]("race")
	raceCode := race.Handle(func(f *taskhub.Flow, id string) (string, error) {
		child := await.Go(f, 20*time.Second, taskhub.ID(id))
		if first, err := taskhub.First(f, child, f.Timer(time.Minute)); first != 0 {
			return "the timer won", err
		}
		return "the child won", nil
	})
	hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
		workers := []*hubtest.Process{w.Worker("a", worker.Config{}, awaitCode, raceCode), w.Worker("b", worker.Config{}, awaitCode, raceCode)}
		w.Until("each has a partition", func() bool { return len(w.Owners()) == 2 })
		var runs []*taskhub.Run[string]
		for i := range 12 {
			runs = append(runs, hubtest.Start(w, race, fmt.Sprint("child", i)))
			w.UntilWaiting(fmt.Sprint("child", i))
		}
		for _, p := range workers {
			p.Link.Intercept(failing(azuresim.OpEnqueue, azuresim.Refuse))
		}
		time.Sleep(3 * time.Minute)
		for _, p := range workers {
			p.Link.Intercept(nil)
		}
		for _, run := range runs {
			hubtest.Want(w, run, "the child won")
		}
	})
}
