package taskhubtest_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leasehub/leasehub/logging"
	"github.com/leasehub/leasehub/taskhub"
	"github.com/leasehub/leasehub/taskhub/limit"
	"github.com/leasehub/leasehub/taskhub/taskhubtest"
)

func callTry(opts ...taskhub.CallOption) code {
	return func(f *taskhub.Flow) (string, error) { return try.Call(f, 7, opts...) }
}

func TestAFakeTakesSkippedTimeAndItsCallsAreRecorded(t *testing.T) {
	both(t, func(r *rig) {
		taskhubtest.Fake(r.Kit, try, "faked", taskhubtest.Takes(time.Hour))
		run := r.start(func(f *taskhub.Flow) (string, error) {
			_, _ = try.Call(f, 1)
			return try.Call(f, 2)
		})
		r.want(run, "faked", 2*time.Hour)
		calls := taskhubtest.Calls(r.Kit, try)
		equal(r.t, taskhubtest.Inputs(calls), []int{1, 2})
		equal(r.t, calls[1], taskhubtest.Call[int]{Input: 2, Time: r.began.Add(time.Hour), ID: run.ID(), Attempt: 1, Token: calls[1].Token})
	})
}

func TestRetriesBackOffUpToTheLongestPause(t *testing.T) {
	both(t, func(r *rig) {
		taskhubtest.Fake(r.Kit, try, "", taskhubtest.Fails(errBoom))
		r.wantFailure(r.start(callTry(taskhub.Attempts(5), taskhub.Backoff(time.Minute, 5*time.Minute))), taskhub.Failed, errBoom)
		calls := taskhubtest.Calls(r.Kit, try)
		equal(r.t, len(calls), 5)
		for i, least := range []time.Duration{time.Minute, 2 * time.Minute, 4 * time.Minute, 5 * time.Minute} {
			if pause := calls[i+1].Time.Sub(calls[i].Time); pause < least || pause > least+least/4 {
				r.t.Errorf("pause %d was %s, want %s and up to a quarter more", i+1, pause, least)
			}
		}
	})
}

type declinedError struct{}

func (declinedError) Error() string { return "declined" }
func (declinedError) Kind() string  { return "card" }

func TestErrorsKeepTheirKindAndIdentityThroughAChild(t *testing.T) {
	for name, c := range map[string]struct {
		do       func() error
		is       error
		kind     string
		attempts int
	}{
		"wrapped":   {func() error { return fmt.Errorf("read: %w", io.EOF) }, io.EOF, "*errors.errorString", 2},
		"joined":    {func() error { return errors.Join(errBoom, declinedError{}) }, errBoom, "card", 2},
		"permanent": {func() error { return taskhub.Permanent(declinedError{}) }, declinedError{}, "card", 1},
		"panic":     {func() error { panic("oops") }, taskhub.ErrPanic, "panic", 2},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.Register(try.Handle(func(context.Context, int) (string, error) { return "", c.do() }), handle(child, callTry(taskhub.Attempts(2))))
			failure := r.wantFailure(r.start(func(f *taskhub.Flow) (string, error) {
				_, err := child.Call(f, 0)
				return "", fmt.Errorf("outer: %w", err)
			}), taskhub.Failed, c.is)
			equal(t, failure.Kind, c.kind)
			equal(t, len(taskhubtest.Calls(r.Kit, try)), c.attempts)
			equal(t, strings.Contains(failure.Stack, "activity_test.go"), name == "panic")
			equal(t, errors.Is(&failure, taskhub.ErrTimeout), false)
		})
	}
}

func TestASlowAttemptTimesOutAndIsRetried(t *testing.T) {
	both(t, func(r *rig) {
		var ended []error
		r.Register(try.Handle(func(ctx context.Context, _ int) (string, error) {
			err := taskhubtest.Sleep(ctx, day)
			ended = append(ended, err, context.Cause(ctx))
			return "", err
		}))
		r.wantFailure(r.start(callTry(taskhub.Attempts(2), taskhub.Timeout(time.Hour))), taskhub.Failed, taskhub.ErrTimeout)
		equal(r.t, r.elapsed().Truncate(time.Minute), 2*time.Hour)
		equal(r.t, slices.Equal(ended, slices.Repeat([]error{context.DeadlineExceeded, taskhub.ErrTimeout}, 2)), true)
	})
}

func TestAResultAfterTheTimeoutIsDropped(t *testing.T) {
	r := newRig(t)
	r.Register(try.Handle(func(ctx context.Context, _ int) (string, error) {
		return "late", taskhubtest.Sleep(context.WithoutCancel(ctx), 2*time.Minute)
	}))
	run := r.start(callTry(taskhub.Attempts(2), taskhub.Timeout(time.Minute), taskhub.Backoff(day, day)))
	r.wantFailure(run, taskhub.Failed, taskhub.ErrTimeout)
}

func untilDone(ctx context.Context, _ int) (string, error) {
	<-ctx.Done()
	return "", ctx.Err()
}

func TestAHandlerThatBlocksOnItsContextIsTimedOutOrCanceled(t *testing.T) {
	test := func(t *testing.T, opts ...taskhubtest.Option) {
		r := newRig(t, opts...)
		r.Register(try.Handle(untilDone))
		r.wantFailure(r.start(callTry(taskhub.Attempts(1), taskhub.Timeout(day))), taskhub.Failed, taskhub.ErrTimeout)

		run := r.start(callTry())
		r.After(day, func() { run.Cancel() })
		r.wantFailure(run, taskhub.Canceled, taskhub.ErrCanceled)
		equal(t, r.elapsed(), 2*day)

		r.start(callTry()) // This one is left for the end of the test.
		r.Settle()
	}
	t.Run("on the real clock", func(t *testing.T) { test(t, taskhubtest.Patience(time.Millisecond)) })
	t.Run("under synctest", func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t) }) })
}

func TestASlowHandlerIsWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.Register(try.Handle(func(context.Context, int) (string, error) {
			time.Sleep(5 * time.Second)
			return "heedless", nil
		}))
		r.want(r.start(callTry(taskhub.Timeout(time.Second))), "heedless", 0)

		r.Register(try.Handle(func(ctx context.Context, _ int) (string, error) {
			select {
			case <-ctx.Done():
			case <-time.After(5 * time.Second):
			}
			return "watchful", ctx.Err()
		}))
		r.want(r.start(callTry()), "watchful", 0)
	})
}

// counter counts to its input, and fails at every second number.
func counter(ctx context.Context, to int) (string, error) {
	n, err := taskhub.LoadProgress[int](ctx)
	for err == nil && n < to {
		n++
		if err = taskhub.SaveProgress(ctx, n); err == nil && n%2 == 0 {
			err = errBoom
		}
	}
	return strconv.Itoa(n), err
}

func TestProgressReachesTheNextAttempt(t *testing.T) {
	r := newRig(t)
	r.Register(try.Handle(counter))
	run := r.start(callTry())
	r.Advance(time.Minute)
	r.want(run, "7", time.Minute)
	equal(t, taskhubtest.SavedProgress[int](r.Kit, try), []int{1, 2, 3, 4, 5, 6, 7})
	equal(t, len(taskhubtest.Calls(r.Kit, try)), 4)
}

// lostReply does its work and fails all the same. Its check finds the work by key.
func lostReply(done map[string]int) taskhub.Handler {
	return try.HandleWithCheck(func(ctx context.Context, _ int) (string, error) {
		done[taskhub.AttemptOf(ctx).Key]++
		return "", errBoom
	}, func(ctx context.Context, _ int) (string, bool, error) {
		return "found", done[taskhub.AttemptOf(ctx).Key] > 0, nil
	})
}

func TestACheckStandsInForARepeat(t *testing.T) {
	r, done := newRig(t), map[string]int{}
	r.Register(lostReply(done))
	run := r.start(func(f *taskhub.Flow) (string, error) {
		results, err := taskhub.All(f, try.Go(f, 1), try.Go(f, 1))
		return strings.Join(results, " "), err
	})
	r.Advance(time.Minute)
	r.want(run, "found found", time.Minute)
	equal(t, slices.Collect(maps.Values(done)), []int{1, 1})
}

func TestAnActivityIsCompletedOrFailedByToken(t *testing.T) {
	both(t, func(r *rig) {
		taskhubtest.Fake(r.Kit, try, "", taskhubtest.Fails(taskhub.ErrLater))
		token := func(attempt int) string { return taskhubtest.Calls(r.Kit, try)[attempt-1].Token }
		run := r.start(callTry(taskhub.Timeout(2 * day)))
		r.After(day, func() { taskhubtest.Fail(r.Kit, try, token(1), errBoom) })
		// The second attempt times out.
		r.After(4*day, func() { taskhubtest.Complete(r.Kit, try, token(3), "by hand") })
		r.want(run, "by hand", 4*day)
	})
}

func TestAHandlerCanScriptItsOwnCallback(t *testing.T) {
	r := newRig(t)
	r.Register(try.Handle(func(ctx context.Context, _ int) (string, error) {
		r.After(day, func() { taskhubtest.Complete(r.Kit, try, taskhub.AttemptOf(ctx).Token, "called back") })
		return "", taskhub.ErrLater
	}))
	r.want(r.start(callTry()), "called back", day)
}

func TestAnActivityRunsAlone(t *testing.T) {
	t.Run("with progress", func(t *testing.T) {
		kit := taskhubtest.New(t)
		kit.Register(try.Handle(counter))
		_, err := taskhubtest.RunActivity(kit, try, 5)
		equal(t, errors.Is(err, errBoom) && !taskhubtest.IsPermanent(err), true)
		out, err := taskhubtest.RunActivity(kit, try, 5, taskhubtest.EarlierProgress(4))
		equal(t, fmt.Sprint(out, err), "5<nil>")
		equal(t, taskhubtest.SavedProgress[int](kit, try), []int{1, 2, 5})
	})
	t.Run("with its check", func(t *testing.T) {
		kit := taskhubtest.New(t)
		kit.Register(lostReply(map[string]int{}))
		for range 2 {
			_, err := taskhubtest.RunActivity(kit, try, 0)
			equal(t, errors.Is(err, errBoom), true)
		}
		out, _ := taskhubtest.RunActivity(kit, try, 0, taskhubtest.AttemptNumber(2))
		equal(t, out, "found")
		equal(t, taskhubtest.Calls(kit, try)[2].Attempt, 2)
	})
	t.Run("under its definition's pool and timeout", func(t *testing.T) {
		kit, slow := taskhubtest.New(t), taskhub.NewActivity[int, int]("slow", taskhub.OnPool("far"), taskhub.Timeout(time.Minute))
		taskhubtest.Fake(kit, slow, 1, taskhubtest.Takes(time.Hour))
		_, err := taskhubtest.RunActivity(kit, slow, 0)
		equal(t, errors.Is(err, taskhub.ErrTimeout), true)
	})
	t.Run("to a permanent error or a panic", func(t *testing.T) {
		kit := taskhubtest.New(t)
		kit.Register(try.Handle(func(_ context.Context, n int) (string, error) {
			return strconv.Itoa(1 / n), taskhub.Permanent(declinedError{})
		}))
		_, err := taskhubtest.RunActivity(kit, try, 1)
		_, own := errors.AsType[declinedError](err)
		equal(t, own && taskhubtest.IsPermanent(err), true)
		_, err = taskhubtest.RunActivity(kit, try, 0)
		_, stored := errors.AsType[*taskhub.Failure](err)
		equal(t, stored && errors.Is(err, taskhub.ErrPanic), true)
	})
}

func TestSleepNeedsAKit(t *testing.T) {
	wantWords(t, fmt.Sprint(taskhubtest.Sleep(t.Context(), time.Hour)), "that a Kit runs")
}

func TestABadOptionOfACallIsItsErrorAndBlocksNothing(t *testing.T) {
	both(t, func(r *rig) {
		job, noKey := taskhub.NewJob[int]("job"), limit.Rate("crm", 1, time.Second).Per("")
		r.want(r.start(func(f *taskhub.Flow) (string, error) {
			_, ofActivity := echo.Call(f, "", noKey)
			_, ofChild := child.Call(f, 0, taskhub.ID(""))
			_, ofWait := limit.Wait(f, noKey)
			for _, err := range []error{ofActivity, ofChild, ofWait, job.Call(f, 0, noKey)} {
				if err == nil || !strings.HasSuffix(err.Error(), "is empty") {
					return "", fmt.Errorf("a call gave %w", err)
				}
			}
			return echo.Call(f, "goes on")
		}), "goes on", 0)
	})
}

func TestAnOptionThatWasNeverSetChangesNothing(t *testing.T) {
	var (
		policy   taskhub.PolicyOption
		instance taskhub.InstanceOption
	)
	both(t, func(r *rig) {
		activity, job := taskhub.NewActivity[int, string]("plain", policy), taskhub.NewJob[int]("job", policy)
		taskhubtest.Fake(r.Kit, activity, "done")
		taskhubtest.FakeJob(r.Kit, job)
		r.want(r.start(func(f *taskhub.Flow) (string, error) {
			out, err := activity.Call(f, 0, policy)
			return out, errors.Join(err, job.Call(f, 0, policy, instance))
		}), "done", 0)
	})
}

func TestFailRefusesWhatTheHubDoes(t *testing.T) {
	for _, cause := range []error{nil, taskhub.ErrLater, taskhub.Snooze(time.Hour)} {
		wantWords(t, failureOf(func(r *rig) {
			taskhubtest.Fake(r.Kit, try, "", taskhubtest.Fails(taskhub.ErrLater))
			r.start(callTry())
			r.Settle()
			taskhubtest.Fail(r.Kit, try, taskhubtest.Calls(r.Kit, try)[0].Token, cause)
		}), "it needs a cause")
	}
}

func TestARefusedCallThatTheCodeNeverLooksAtIsLoggedOnceAndHarmsNoOther(t *testing.T) {
	var log strings.Builder
	r := newRig(t, taskhubtest.Logger(slog.New(slog.NewTextHandler(&log, nil))))
	job, long := taskhub.NewJob[int]("job"), strings.Repeat("long", 100)
	taskhubtest.FakeJob(r.Kit, job)
	r.want(r.start(func(f *taskhub.Flow) (string, error) {
		echo.Go(f, "", limit.Rate("crm", 1, day).Per(long))
		child.Go(f, 0, taskhub.Tags(long))
		job.Go(f, 1, taskhub.Tags(long))
		job.Go(f, 2)
		return "done", f.Sleep(day)
	}), "done", day)
	equal(t, taskhubtest.Inputs(taskhubtest.JobCalls(r.Kit, job)), []int{2})
	equal(t, strings.Count(log.String(), logging.CallRefused), 3)
	wantWords(t, log.String(), "the limit's key has 400 bytes", "the tag has 400 bytes")
}
