package taskhubtest_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/leasehub/leasehub/taskhub"
	"github.com/leasehub/leasehub/taskhub/taskhubtest"
)

func TestAReasonIsInTheFailure(t *testing.T) {
	for want, stop := range map[error]func(*taskhubtest.Run[string], ...taskhub.StopOption){
		taskhub.ErrCanceled:   (*taskhubtest.Run[string]).Cancel,
		taskhub.ErrTerminated: (*taskhubtest.Run[string]).Terminate,
	} {
		k := taskhubtest.New(t)
		k.Register(flow.Handle(func(f *taskhub.Flow, _ int) (string, error) { return "", f.Sleep(day) }))
		run := taskhubtest.Start(k, flow, 0)
		k.Settle()
		stop(run, taskhub.Reason("a duplicate"))
		if _, err := run.Wait(); !errors.Is(err, want) || !strings.Contains(err.Error(), "a duplicate") {
			t.Errorf("got %v, want %v with the reason", err, want)
		}
	}
}

func TestARetryGoesAheadDespiteCleanup(t *testing.T) {
	step, mended := taskhub.NewActivity[int, string]("step"), false
	k := taskhubtest.New(t)
	k.Register(flow.Handle(func(f *taskhub.Flow, n int) (string, error) {
		f.OnFailure(func(f *taskhub.Flow) error { return f.Sleep(day) })
		return step.Call(f, n)
	}), step.Handle(func(context.Context, int) (string, error) {
		if !mended {
			return "", taskhub.Permanent(errBoom)
		}
		return "mended", nil
	}))
	run := taskhubtest.Start(k, flow, 0)
	if _, err := run.Wait(); !errors.Is(err, errBoom) {
		t.Fatalf("got %v", err)
	}
	mended = true
	run.Retry(taskhub.DespiteCleanup())
	if got, err := run.Wait(); got != "mended" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}
