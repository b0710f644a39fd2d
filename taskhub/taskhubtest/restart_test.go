package taskhubtest_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/leasehub/leasehub/internal/model"
	"github.com/leasehub/leasehub/internal/testing/hubtest"
	"github.com/leasehub/leasehub/taskhub"
	"github.com/leasehub/leasehub/taskhub/taskhubtest"
)

func TestASignalWithAStartReachesTheUnfinishedInstanceOrANewOne(t *testing.T) {
	word := taskhub.NewSignal[string]("word")
	k := taskhubtest.New(t)
	k.Register(flow.Handle(func(f *taskhub.Flow, _ int) (string, error) {
		first, _ := word.Receive(f)
		second, err := word.Receive(f)
		return first + second, err
	}))
	for _, want := range []string{"ab", "cd"} {
		run := taskhubtest.Start(k, flow, 0, taskhub.ID("one"), word.With(want[:1]))
		taskhubtest.Start(k, flow, 0, taskhub.ID("one"), word.With(want[1:]))
		if got, err := run.Wait(); got != want || err != nil {
			t.Errorf("got %q, %v, want %q", got, err, want)
		}
	}
}

// startOld starts the instance "one" with the given code. Later runs echo their notes.
func (r *rig) startOld(old code) *taskhubtest.Run[string] {
	r.Register(flow.Handle(func(f *taskhub.Flow, n int) (_ string, err error) {
		if n == 0 {
			return old(f)
		}
		for more := true; more && err == nil; more = note.Next(f).Ready(f) {
			text, _ := note.Receive(f)
			err = say(f, text)
		}
		return "new", err
	}))
	run := taskhubtest.Start(r.Kit, flow, 0, taskhub.ID("one"))
	r.Settle()
	return run
}

func (r *rig) startWith(n int, text string) {
	taskhubtest.Start(r.Kit, flow, n, taskhub.ID("one"), note.With(text))
	r.Advance(time.Minute)
}

func (r *rig) wantRuns(inputs ...int) {
	r.t.Helper()
	r.Advance(day)
	equal(r.t, taskhubtest.Inputs(taskhubtest.Starts(r.Kit, flow)), inputs)
}

func forgetsAnHoursWork(f *taskhub.Flow) (string, error) { //nolint:unparam // It is a workflow.
	work.Go(f, time.Hour)
	return "old", nil
}

func cleansUpForAnHour(f *taskhub.Flow) (string, error) {
	f.OnFailure(func(f *taskhub.Flow) error { return f.Sleep(time.Hour) })
	return "", errBoom
}

func TestASignalWithAStartThatComesAfterTheCodeHasReturnedStartsTheNextRun(t *testing.T) {
	for name, old := range map[string]code{"a forgotten activity": forgetsAnHoursWork, "a clean-up": cleansUpForAnHour} {
		t.Run(name, func(t *testing.T) {
			both(t, func(r *rig) {
				r.startOld(old)
				taskhubtest.Send(r.Kit, note, "one", "too late")
				r.startWith(1, "a")
				taskhubtest.Send(r.Kit, note, "one", "b")
				r.startWith(2, "c")
				r.wantEchoed()
				r.wantRuns(0, 1)
				r.wantEchoed("a", "b", "c")
			})
		})
	}
}

func TestASignalWithAStartThatTheCodeLeftUnreadStartsNothing(t *testing.T) {
	both(t, func(r *rig) {
		r.startOld(func(f *taskhub.Flow) (string, error) {
			_ = f.Sleep(time.Hour)
			return cleansUpForAnHour(f)
		})
		r.startWith(1, "ignored")
		r.wantRuns(0)
	})
}

func TestASignalWithAStartThatACleanUpReadsIsNotHeardTwice(t *testing.T) {
	both(t, func(r *rig) {
		r.startOld(func(f *taskhub.Flow) (string, error) {
			f.OnFailure(func(f *taskhub.Flow) error {
				text, _ := note.Receive(f)
				return errors.Join(say(f, "clean-up: "+text), f.Sleep(time.Hour))
			})
			return "", errBoom
		})
		r.startWith(1, "a")
		r.startWith(2, "b")
		r.wantRuns(0, 2)
		r.wantEchoed("clean-up: a", "b")
	})
}

func TestACancellationAlsoEndsTheRunThatAnEarlierSignalWouldStart(t *testing.T) {
	both(t, func(r *rig) {
		run := r.startOld(cleansUpForAnHour)
		r.startWith(1, "canceled")
		run.Cancel()
		r.startWith(2, "b")
		r.wantRuns(0, 2)
		r.wantEchoed("b")
	})
}

func TestASignalWithAStartThatComesWithARetryIsNotLost(t *testing.T) {
	both(t, func(r *rig) {
		r.Register(try.Handle(func(context.Context, int) (string, error) { return "", taskhub.Permanent(errBoom) }))
		mended := false
		run := r.startOld(func(f *taskhub.Flow) (string, error) {
			if err := say(f, "before"); err != nil || mended {
				return "old", err
			}
			return try.Call(f, 0)
		})
		mended = true
		run.Retry()
		r.startWith(1, "a")
		r.wantRuns(0, 1)
		r.wantEchoed("before", "a")
	})
}

func TestASignalWithAStartThatFollowsACancellationStartsTheNextRun(t *testing.T) {
	both(t, func(r *rig) {
		r.Register(handle(child, func(f *taskhub.Flow) (string, error) {
			f.OnFailure(func(f *taskhub.Flow) error { return f.Sleep(time.Hour) })
			return "", f.Sleep(day)
		}))
		old := r.startOld(func(f *taskhub.Flow) (string, error) { return child.Call(f, 0) })
		old.Cancel()
		r.startWith(1, "a")
		r.wantRuns(0, 1)
		r.wantEchoed("a")
		if _, err := old.Wait(); !errors.Is(err, taskhub.ErrCanceled) {
			r.t.Errorf("the old run gave %v", err)
		}
	})
}

func TestTheNextRunHasTheOptionsOfItsOwnStart(t *testing.T) {
	both(t, func(r *rig) {
		old := r.startOld(cleansUpForAnHour)
		taskhubtest.Start(r.Kit, flow, 1, taskhub.ID("one"), note.With("canceled"), taskhub.Delay(day))
		old.Cancel()
		r.want(taskhubtest.Start(r.Kit, flow, 1, taskhub.ID("one"), note.With("b")), "new", time.Hour)
	})
}

func TestTheNextRunCanBeAContinuation(t *testing.T) {
	both(t, func(r *rig) {
		r.Register(handle(child, func(f *taskhub.Flow) (string, error) { return "", f.Sleep(day) }))
		parent := taskhubtest.Start(r.Kit, child, 0)
		r.startOld(cleansUpForAnHour)
		r.want(taskhubtest.Start(r.Kit, flow, 1, taskhub.ID("one"), note.With("a"), taskhub.After(parent.ID(), taskhub.OnSuccess)), "new", day)
	})
}

func TestALaneGoesOnWhenItsFirstIsReplaced(t *testing.T) {
	both(t, func(r *rig) {
		r.Register(flow.Handle(func(f *taskhub.Flow, n int) (string, error) {
			if n == 0 {
				return cleansUpForAnHour(f)
			}
			return "next", f.Sleep(time.Duration(n) * day)
		}))
		first, second := taskhubtest.Start(r.Kit, flow, 0, taskhub.OrderedBy("k")), taskhubtest.Start(r.Kit, flow, 1, taskhub.OrderedBy("k"))
		r.Settle()
		taskhubtest.Start(r.Kit, flow, 7, taskhub.ID(first.ID()), note.With("a"))
		r.want(second, "next", time.Hour+day)
	})
}

func TestASignalWithAStartThatOverflowsTheHistoryStartsTheNextRun(t *testing.T) {
	hubtest.Large(t)
	r := newRig(t, taskhubtest.NoReplay())
	old := r.startOld(func(f *taskhub.Flow) (string, error) { return "", f.Sleep(day) })
	for range model.MaxEvents - len(old.History().Events()) {
		taskhubtest.Send(r.Kit, note, "one", "")
	}
	r.startWith(1, "a")
	r.wantEchoed("a")
	if _, err := old.Wait(); !errors.Is(err, taskhub.ErrTooLarge) {
		t.Errorf("the old run gave %v", err)
	}
}

func TestABranchThatOutlivesTheCodeTakesNoSignal(t *testing.T) {
	for want, continues := range map[int]bool{1: false, 7: true} {
		t.Run(fmt.Sprint("continues ", continues), func(t *testing.T) {
			both(t, func(r *rig) {
				r.startOld(func(f *taskhub.Flow) (_ string, err error) {
					taskhub.Go(f, note.Receive)
					if work.Go(f, time.Hour); continues {
						err = flow.ContinueAsNew(f, 7)
					}
					return "", err
				})
				r.startWith(1, "a")
				r.wantRuns(0, want)
				r.wantEchoed("a")
			})
		})
	}
}

func TestASignalWithAStartDoesNotOvertakeACancellationWhenTheCodeContinuesAsNew(t *testing.T) {
	poke := taskhub.NewSignal[string]("poke")
	both(t, func(r *rig) {
		r.Register(flow.Handle(func(f *taskhub.Flow, n int) (string, error) {
			switch n {
			case 0:
				_, _ = poke.Receive(f)
				return "", flow.ContinueAsNew(f, 7)
			case 7:
				return "", f.Sleep(day)
			}
			text, _ := note.Receive(f)
			return "new", say(f, text)
		}))
		old := taskhubtest.Start(r.Kit, flow, 0, taskhub.ID("one"))
		r.Settle()
		taskhubtest.Send(r.Kit, poke, "one", "")
		taskhubtest.Start(r.Kit, flow, 2, taskhub.ID("one"), note.With("canceled"))
		old.Cancel()
		r.startWith(1, "a")
		r.wantRuns(0, 7, 1)
		r.wantEchoed("a")
	})
}

func TestASignalFollowsTheStartThatIsAheadOfIt(t *testing.T) {
	both(t, func(r *rig) {
		r.startOld(func(f *taskhub.Flow) (string, error) { return "", f.Sleep(day) }).Terminate()
		taskhubtest.Start(r.Kit, flow, 1, taskhub.ID("one"), note.With("a"))
		taskhubtest.Send(r.Kit, note, "one", "b")
		r.wantRuns(0, 1)
		r.wantEchoed("a", "b")
	})
}

func TestWaitStaysWithTheRunThatReadTheSignal(t *testing.T) {
	both(t, func(r *rig) {
		r.startOld(func(f *taskhub.Flow) (string, error) {
			_, _ = note.Receive(f)
			return cleansUpForAnHour(f)
		})
		first := taskhubtest.Start(r.Kit, flow, 1, taskhub.ID("one"), note.With("read"))
		r.After(time.Minute, func() { taskhubtest.Start(r.Kit, flow, 1, taskhub.ID("one"), note.With("late")) })
		if out, err := first.Wait(); !errors.Is(err, errBoom) {
			r.t.Errorf("got %q, %v", out, err)
		}
	})
}
