package taskhubtest

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/leasehub/leasehub/internal/history"
	"github.com/leasehub/leasehub/internal/instance"
	"github.com/leasehub/leasehub/internal/request"
	"github.com/leasehub/leasehub/taskhub"
)

// Run is a handle on one instance in a kit. A request that the hub would refuse
// fails the test.
type Run[Out any] struct {
	k   *Kit
	h   *hosted
	run string // whichever gets its signal, if empty
}

// Start starts an instance. Without a [taskhub.ID] it is named after its workflow,
// as in "checkout-1".
func Start[In, Out any](k *Kit, w *taskhub.Workflow[In, Out], in In, opts ...taskhub.StartOption) *Run[Out] {
	k.t.Helper()
	return startWith[Out](k, opts, func(f *taskhub.Flow, opts []taskhub.ChildOption) error {
		_, err := w.Call(f, in, opts...)
		return err
	})
}

// startWith is start with a client's options. A child has no signal-with-start, so
// the kit adds that signal itself.
func startWith[Out any](k *Kit, opts []taskhub.StartOption, call func(*taskhub.Flow, []taskhub.ChildOption) error) *Run[Out] {
	k.t.Helper()
	var asked request.Start
	asChild := make([]taskhub.ChildOption, len(opts))
	for i, opt := range opts {
		o, ok := opt.(taskhub.InstanceOption)
		if !ok {
			k.check(fmt.Errorf("start: the kit does not take an option of type %T", opt))
		}
		request.Option(o).Apply(&asked)
		asChild[i] = o
	}
	c, err := k.command(func(f *taskhub.Flow) error { return call(f, asChild) })
	k.check(err)
	h, err := k.find(c.Target)
	if err == nil && asked.Signal != "" && h.Live() && h.Name == c.Spec.Name {
		k.post(history.Message{Kind: history.MsgStart, To: h.ID, Spec: new(k.nextRun(c)), Input: c.Value, Name: asked.Signal, Value: asked.Value})
		return &Run[Out]{k, h, ""}
	}
	h, err = k.insert(c)
	if k.check(err); asked.Signal != "" {
		k.check(k.tell(history.Message{Kind: history.MsgSignal, To: h.ID, Name: asked.Signal, Value: asked.Value}))
	}
	return &Run[Out]{k, h, h.Run}
}

// start starts the child that call would.
func start[Out any](k *Kit, call func(*taskhub.Flow) error) *Run[Out] {
	k.t.Helper()
	c, err := k.command(call)
	k.check(err)
	h, err := k.insert(c)
	k.check(err)
	return &Run[Out]{k, h, h.Run}
}

// insert creates the instance that a child's command describes, with no parent.
func (k *Kit) insert(c history.Event) (*hosted, error) {
	spec := k.nextRun(c)
	id := cmp.Or(c.Target, fmt.Sprint(c.Name, "-", k.runs))
	h := k.host(id)
	if h.Live() || h.Run != "" && !spec.Reuse {
		return nil, fmt.Errorf("%v %w, and is %s", h, history.ErrExists, h.State())
	}
	if err := k.checkUnique(spec); err != nil {
		return nil, fmt.Errorf("start %s %q: %w", spec.Kind, spec.Name, err)
	}
	h.Instance = instance.Load(history.NewRecord(id, spec, c.Value, k.now), nil)
	k.takeKey(h)
	k.wake(h)
	return h, nil
}

func (k *Kit) nextRun(c history.Event) history.Spec {
	k.runs++
	spec := *c.Spec
	spec.Run = fmt.Sprint("run-", k.seed, "-", k.runs)
	return spec
}

// Attach returns the run of an existing instance, such as a child from [Starts].
func Attach[In, Out any](k *Kit, w *taskhub.Workflow[In, Out], id string) *Run[Out] {
	k.t.Helper()
	h, err := k.find(id)
	if err == nil && h.Name != w.Name() {
		err = fmt.Errorf("instance %q is a %q, not a %q", id, h.Name, w.Name())
	}
	k.check(err)
	return &Run[Out]{k, h, h.Run}
}

func (k *Kit) find(id string) (*hosted, error) {
	if h := k.host(id); h.Run != "" {
		return h, nil
	}
	return nil, fmt.Errorf("instance %q: %w", id, history.ErrNotFound)
}

// ID is the instance's id.
func (r *Run[Out]) ID() string { return r.h.ID }

// Wait runs the kit until the instance has finished, and returns its output. If it
// did not complete, the error is a [*taskhub.Failure]. If it cannot finish, the test
// fails.
func (r *Run[Out]) Wait() (Out, error) {
	r.k.t.Helper()
	err := r.k.runUntil(func() bool {
		if r.run == "" && !r.h.starting() {
			r.run = r.h.Run
		}
		return r.run != "" && (r.run != r.h.Run || !r.h.Live())
	})
	if err != nil {
		r.k.check(fmt.Errorf("wait for %q: %w", r.h.ID, err))
	}
	end := r.k.endings[r.run]
	if end.State != history.StateCompleted {
		failure := history.FailureOf(end.Outcome)
		detail, _ := history.Decode[Out](failure.Detail()) // Only a batch's has any: its counts.
		return detail, (*taskhub.Failure)(failure)
	}
	return decode[Out](r.k, end.Outcome, "the output"), nil
}

// State is where the instance stands.
func (r *Run[Out]) State() taskhub.State { return taskhub.State(r.h.State()) }

// History is what has happened to the instance since it last began.
func (r *Run[Out]) History() *taskhub.History {
	return (*taskhub.History)(history.Save(&r.h.Record, slices.Clone(r.h.Log), ""))
}

// CustomStatus is what the instance last gave [taskhub.Flow.SetStatus], or the
// zero T.
func CustomStatus[T, Out any](r *Run[Out]) T {
	r.k.t.Helper()
	return decode[T](r.k, r.h.Status, "the custom status")
}

func decode[T any](k *Kit, p history.Payload, what string) T {
	k.t.Helper()
	v, err := history.Decode[T](p)
	if err != nil {
		k.check(fmt.Errorf("decode %s: %w", what, err))
	}
	return v
}
