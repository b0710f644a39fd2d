package instance

import (
	"reflect"
	"slices"

	"github.com/leasehub/leasehub/internal/history"
)

// A signal may come too late for the code: it is behind the last input in the same turn, or
// the run has been canceled or is cleaning up. If it came with a start, it must not be lost.
// It starts the next run, as it would have done had it come after the end.

// keepStart keeps the start of the signal at the end of the log until the code has seen it.
func (in *Instance) keepStart(m history.Message) {
	at := len(in.Log) - 1
	in.Log[at].Starts = true
	if n := len(in.Restarts); n == 0 || !sameStart(in.Restarts[n-1], m) {
		in.Restarts = append(in.Restarts, history.Message{Kind: m.Kind, To: m.To, Spec: m.Spec, Input: m.Input, Seq: uint64(at)})
	}
}

func sameStart(a, b history.Message) bool {
	x, y := *a.Spec, *b.Spec
	x.Run, x.Trace = y.Run, y.Trace
	return reflect.DeepEqual(x, y) && reflect.DeepEqual(a.Input, b.Input)
}

// moveStarts follows a change of the log, in which the event now at i was at kept[i].
func (in *Instance) moveStarts(kept []int) {
	in.Restarts = slices.Clone(in.Restarts)
	for i, m := range in.Restarts {
		in.Restarts[i].Seq = uint64(max(slices.Index(kept, int(m.Seq)), 0))
	}
}

// restart follows the end of a run whose log has signals at late that it never read.
func (in *Instance) restart(starts []history.Message, late []int) {
	log := in.Log
	var start history.Message
	for _, at := range late {
		for len(starts) > 0 && starts[0].Seq <= uint64(at) {
			start, starts = starts[0], starts[1:]
		}
		e := log[at]
		if e.Starts && start.Spec != nil && !in.Live() {
			in.acceptStart(start)
		}
		if in.Live() {
			in.append(history.Event{Kind: history.Signaled, Name: e.Name, Value: e.Value})
		}
	}
	in.tickCondition() // A continuation has no timer to wake it.
}
