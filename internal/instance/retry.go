package instance

import (
	"cmp"
	"math"

	"github.com/leasehub/leasehub/internal/history"
	"github.com/leasehub/leasehub/internal/replay"
)

// Blamed is [replay.Turn.Blamed]: not 0 while a retry waits for its turn.
func (in *Instance) Blamed() int {
	if !in.Rewind {
		return 0
	}
	return blamedInput(in.Log)
}

// beginRetry rewinds at once if there is no code to ask what to keep.
func (in *Instance) beginRetry() {
	if !in.Rewind || in.Kind.IsMachine() || in.Kind == history.KindWorkflow && in.Started != 0 {
		return
	}
	var s replay.Salvage
	for i, e := range in.Log {
		if e.Kind == history.Started || e.Kind == history.RunActivity || e.Kind == history.Retried {
			s.Keep = append(s.Keep, i)
		}
	}
	s.Seen = len(s.Keep)
	in.rewind(s)
}

// rewind replaces a failed run's log with what is kept of it, which leaves the steps
// that failed open again.
func (in *Instance) rewind(s replay.Salvage) {
	refused := map[uint64]bool{}
	for _, e := range in.Log {
		refused[e.Of] = refused[e.Of] || e.Kind == history.Failed
	}
	log, inputs := make([]history.Event, len(s.Keep)), 0
	for i, old := range s.Keep {
		if log[i] = in.Log[old]; log[i].Kind.IsInput() {
			inputs++
		} else if log[i].Kind.IsCommand() {
			log[i].After = inputs
		}
	}
	in.Rewind, in.Generation, in.Seen, in.RetriedTo = false, in.Generation+1, s.Seen, in.Seq
	in.setLog(log)
	in.moveStarts(s.Keep)
	in.append(history.Event{Kind: history.Retried})

	// Replies that came while the run was finished were dropped.
	for _, c := range in.OpenSteps() {
		switch {
		case in.steps[c.Seq].canceled:
			in.close(c.Seq, history.Failed, history.Fail(history.ErrCanceled))
		case c.Kind == history.SendSignal && refused[c.Seq]:
			in.sendSignal(c)
		case c.Kind == history.SendSignal: // It was sent, and must not arrive twice.
			in.close(c.Seq, history.Completed, history.Payload{})
		case c.Kind == history.StartChild:
			in.startChild(c)
		}
	}
}

// blamedInput is the number, from 1, of the input that a retry goes back to: the
// one that made the run fail, or an earlier failure that the code had not yet
// answered with any step, as when it waited for several.
func blamedInput(log []history.Event) int {
	blamed := math.MaxInt
	for _, e := range log {
		if e.Kind == history.Finish {
			blamed = cmp.Or(int(e.Of), e.After)
		}
	}
	answered := 0
	for _, e := range log {
		if e.After < blamed && e.Kind != history.Finish {
			answered = max(answered, e.After)
		}
	}
	if blamed == math.MaxInt { // The hub ended it, not its code.
		return answered + 1
	}
	inputs := 0
	for _, e := range log {
		if e.Kind.IsInput() {
			if inputs++; e.Kind == history.Failed && inputs > answered {
				return min(inputs, blamed)
			}
		}
	}
	return blamed
}
