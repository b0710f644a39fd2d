package replay

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/leasehub/leasehub/internal/history"
)

// OnFailure registers a clean-up.
func (f *Flow) OnFailure(cleanup func() error) {
	f.enter()
	f.cleanups = append(f.cleanups, cleanup)
}

// ContinueAsNew is the error that code returns to begin again with a fresh log.
func (f *Flow) ContinueAsNew(name string, input history.Payload) error {
	if name != f.name {
		f.halt(fmt.Errorf("workflow %q cannot continue as %q: start that as a child instead", f.name, name))
	}
	if err := f.Err(); err != nil {
		return err
	}
	return &continueError{input}
}

type continueError struct{ input history.Payload }

func (*continueError) Error() string { return "continue as new" }

// main is the first branch. The workflow ends when it does.
func (f *Flow) main(input history.Payload) {
	output, err := f.code(f, input)
	f.returned = true
	next, continues := errors.AsType[*continueError](err)
	if err == nil || continues {
		if interrupted := f.awaitForgotten(); interrupted != nil {
			err, continues = interrupted, false
		}
	}
	f.ending = true
	switch {
	case continues:
		f.command(history.Event{Kind: history.Continue, Value: next.input})
	case err == nil:
		f.command(history.Event{Kind: history.Finish, State: history.StateCompleted, Value: output})
	default:
		f.fail(err)
	}
	f.continued, f.finished = continues, true
}

// awaitForgotten waits for the activities that the code began and never looked at
// again. Their caller expects them to happen, and the end would cancel them.
func (f *Flow) awaitForgotten() error {
	for _, u := range f.openSteps() {
		if u.kind == history.RunActivity && !u.observed && !u.canceling {
			_, _ = f.Get(u) // Nobody asked how it went.
			if err := f.Err(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *Flow) fail(err error) {
	// A retry goes back to the step to blame, or else to this input.
	end := history.Event{Kind: history.Finish, State: history.StateFailed, Of: history.Capture(err).Blamed(), After: f.inputs}
	if f.canceled != nil {
		end.State = history.StateCanceled
		if errors.Is(err, history.ErrCanceled) {
			err = f.canceled
		} else {
			err = fmt.Errorf("%w: %w", f.canceled, err)
		}
	}
	self := f.enter()
	f.cancelScope(f.root)
	// A branch may yet learn that its step took effect, and register a clean-up.
	f.park(func() bool { return len(f.branches) == 1 })
	if len(f.cleanups) > 0 {
		// Undoing a step must not race with the step itself.
		f.park(func() bool { return len(f.steps) == 0 })
		self.scope, f.cleanedUp = &scope{}, true
	}
	for len(f.cleanups) > 0 {
		last := f.cleanups[len(f.cleanups)-1]
		f.cleanups = f.cleanups[:len(f.cleanups)-1]
		if failed := cmp.Or(last(), f.awaitForgotten()); failed != nil {
			err = fmt.Errorf("%w; and its clean-up failed: %w", err, failed)
		}
	}
	end.Value = history.Fail(err)
	f.command(end)
}
