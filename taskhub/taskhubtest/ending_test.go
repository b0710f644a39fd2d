package taskhubtest_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/leasehub/leasehub/taskhub"
	"github.com/leasehub/leasehub/taskhub/taskhubtest"
)

func undo(f *taskhub.Flow, what string) {
	f.OnFailure(func(f *taskhub.Flow) error { return say(f, "undo "+what) })
}

func TestCleanUpsRunInReverseOnFailureOnly(t *testing.T) {
	both(t, func(r *rig) {
		saga := func(end error) code {
			return func(f *taskhub.Flow) (string, error) {
				undo(f, "a")
				f.OnFailure(func(f *taskhub.Flow) error { return errors.Join(f.Sleep(time.Hour), io.EOF) })
				undo(f, "b")
				return "", end
			}
		}
		r.want(r.start(saga(nil)), "", 0)
		r.wantEchoed()

		failure := r.wantFailure(r.start(saga(errBoom)), taskhub.Failed, errBoom)
		equal(r.t, failure.Message, "boom; and its clean-up failed: EOF")
		r.wantEchoed("undo b", "undo a")
	})
}

func TestCancelAtEachWaitRunsTheCleanUp(t *testing.T) {
	for name, wait := range map[string]code{
		"timer":    func(f *taskhub.Flow) (string, error) { return "", f.Sleep(day) },
		"activity": func(f *taskhub.Flow) (string, error) { return work.Call(f, day) },
		"back-off": callTry(taskhub.Backoff(day, day)),
		"child":    func(f *taskhub.Flow) (string, error) { return child.Call(f, 0) },
		"delayed":  func(f *taskhub.Flow) (string, error) { return child.Call(f, 0, taskhub.Delay(day)) },
		"signal":   note.Receive,
		"within":   func(f *taskhub.Flow) (string, error) { return note.Within(f, day) },
		"branch":   func(f *taskhub.Flow) (string, error) { return taskhub.Go(f, note.Receive).Get(f) },
		"first": func(f *taskhub.Flow) (string, error) {
			_, err := taskhub.First(f, work.Go(f, day), note.Next(f))
			return "", err
		},
		"forgotten": func(f *taskhub.Flow) (string, error) { //nolint:unparam // The map fixes its type.
			work.Go(f, day)
			return "", nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			both(t, func(r *rig) {
				taskhubtest.Fake(r.Kit, try, "", taskhubtest.Fails(errBoom))
				taskhubtest.FakeChild(r.Kit, child, "", taskhubtest.Takes(day))
				run := r.start(func(f *taskhub.Flow) (string, error) {
					undo(f, "it")
					return wait(f)
				})
				r.After(time.Hour, func() { run.Cancel() })
				r.wantFailure(run, taskhub.Canceled, taskhub.ErrCanceled)
				r.wantEchoed("undo it")
				equal(r.t, r.elapsed(), time.Hour)
			})
		})
	}
}

func TestACleanUpCannotBeCanceled(t *testing.T) {
	both(t, func(r *rig) {
		run := r.start(func(f *taskhub.Flow) (string, error) {
			f.OnFailure(func(f *taskhub.Flow) error { return errors.Join(f.Sleep(day), say(f, "undone")) })
			return "", errBoom
		})
		r.After(time.Hour, func() { run.Cancel() })
		equal(r.t, r.wantFailure(run, taskhub.Failed, errBoom).Message, "boom")
		r.wantEchoed("undone")
	})
}

func TestACleanUpWaitsForAStepThatMayYetTakeEffect(t *testing.T) {
	both(t, func(r *rig) {
		r.Register(try.Handle(func(ctx context.Context, _ int) (string, error) {
			return "", taskhubtest.Sleep(context.WithoutCancel(ctx), 10*time.Second)
		}))
		r.wantFailure(r.start(func(f *taskhub.Flow) (string, error) {
			taskhub.Go(f, func(f *taskhub.Flow) (string, error) {
				out, err := try.Call(f, 0)
				if err == nil {
					undo(f, "the late one")
				}
				return out, err
			})
			return "", errors.Join(f.Sleep(time.Second), errBoom)
		}), taskhub.Failed, errBoom)
		r.wantEchoed("undo the late one")
	})
}

func TestAnActivityThatACleanUpForgetsStillRuns(t *testing.T) {
	both(t, func(r *rig) {
		r.wantFailure(r.start(func(f *taskhub.Flow) (string, error) {
			f.OnFailure(func(f *taskhub.Flow) error {
				echo.Go(f, "refund")
				return nil
			})
			return "", errBoom
		}), taskhub.Failed, errBoom)
		r.wantEchoed("refund")
	})
}

func TestAWorkflowMayAnswerACancellationByCompleting(t *testing.T) {
	both(t, func(r *rig) {
		run := r.start(func(f *taskhub.Flow) (string, error) {
			_ = f.Sleep(day)
			return fmt.Sprint(say(f, "refused"), " ", flow.ContinueAsNew(f, 1)), nil
		})
		r.After(time.Hour, func() { run.Cancel() })
		r.want(run, "canceled canceled", time.Hour)
		r.wantEchoed()
	})
}

func TestAChildSharesItsParentsFateUnlessThatIsGood(t *testing.T) {
	for name, c := range map[string]struct {
		end    func(*taskhub.Flow) error
		act    func(*taskhubtest.Run[string], ...taskhub.StopOption)
		want   taskhub.State
		undone []string
	}{
		"completed":  {end: func(*taskhub.Flow) error { return nil }, want: taskhub.Running},
		"continued":  {end: func(f *taskhub.Flow) error { return flow.ContinueAsNew(f, 1) }, want: taskhub.Running},
		"failed":     {end: func(*taskhub.Flow) error { return errBoom }, want: taskhub.Canceled, undone: []string{"undo child"}},
		"canceled":   {end: (*taskhub.Flow).Err, act: (*taskhubtest.Run[string]).Cancel, want: taskhub.Canceled, undone: []string{"undo child"}},
		"terminated": {end: (*taskhub.Flow).Err, act: (*taskhubtest.Run[string]).Terminate, want: taskhub.Terminated},
	} {
		t.Run(name, func(t *testing.T) {
			both(t, func(r *rig) {
				r.Register(handle(child, func(f *taskhub.Flow) (string, error) {
					undo(f, "child")
					return work.Call(f, day)
				}), flow.Handle(func(f *taskhub.Flow, generation int) (string, error) {
					if generation > 0 {
						return "", nil
					}
					child.Go(f, 7)
					_ = f.Sleep(2 * time.Hour)
					return "", c.end(f)
				}))
				run := taskhubtest.Start(r.Kit, flow, 0)
				if r.Advance(time.Hour); c.act != nil {
					c.act(run)
				}
				r.Advance(time.Hour)
				equal(r.t, run.State().Final(), true)
				equal(r.t, taskhubtest.Attach(r.Kit, child, taskhubtest.Starts(r.Kit, child)[0].ID).State(), c.want)
				r.wantEchoed(c.undone...)
			})
		})
	}
}

func TestAChildsIDHasOneWinner(t *testing.T) {
	both(t, func(r *rig) {
		taskhubtest.FakeChild(r.Kit, child, "ran")
		r.want(r.start(func(f *taskhub.Flow) (string, error) {
			_, first := child.Call(f, 1, taskhub.ID("kid"))
			_, second := child.Call(f, 2, taskhub.ID("kid"))
			out, third := child.Call(f, 3, taskhub.ID("kid"), taskhub.Reuse())
			return fmt.Sprint(errors.Is(second, taskhub.ErrExists), " ", out), errors.Join(first, third)
		}), "true ran", 0)
		equal(r.t, taskhubtest.Inputs(taskhubtest.Starts(r.Kit, child)), []int{1, 3})
	})
}

func TestASuspendedInstanceTakesNoStepAndLosesNothing(t *testing.T) {
	both(t, func(r *rig) {
		run := r.start(func(f *taskhub.Flow) (string, error) {
			_, _ = work.Call(f, 2*time.Hour)
			text, _ := note.Receive(f)
			return text, f.Sleep(time.Hour)
		})
		r.After(time.Hour, func() { run.Suspend() })
		r.send(3*time.Hour, run, "kept")
		r.Advance(day)
		equal(r.t, run.State(), taskhub.Suspended)
		run.Resume()
		r.want(run, "kept", day+time.Hour)
	})
}

func TestRetryGoesOnFromTheFailedStepOfAChild(t *testing.T) {
	both(t, func(r *rig) {
		taskhubtest.Fake(r.Kit, try, "", taskhubtest.Fails(taskhub.Permanent(errBoom)))
		r.Register(handle(child, func(f *taskhub.Flow) (string, error) {
			_ = say(f, "child")
			return try.Call(f, 0)
		}))
		run := r.start(func(f *taskhub.Flow) (string, error) {
			_ = say(f, "parent")
			return child.Call(f, 0)
		})
		r.wantFailure(run, taskhub.Failed, errBoom)
		taskhubtest.Fake(r.Kit, try, "mended")
		run.Retry()
		r.want(run, "mended", 0)
		r.wantEchoed("parent", "child")
	})
}
