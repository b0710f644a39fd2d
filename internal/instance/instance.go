package instance

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/leasehub/leasehub/internal/history"
	"github.com/leasehub/leasehub/internal/replay"
)

// Instance is what is stored under one id, which may be nothing.
type Instance struct {
	history.Record
	Log []history.Event

	// Derived from the log.
	steps   map[uint64]*step           // the open ones
	timers  map[uint64]history.Time    // likewise
	ready   map[history.Route][]uint64 // activities that wait for a slot; some may have closed
	limited []uint64                   // steps that may have to ask for a permit

	damage  error // if set, Log is only the tail, so the steps are unknown
	now     history.Time
	effects Effects
}

type step struct {
	history.Event
	canceled bool
}

// Effects are what a change does beyond the instance. They must be released only
// after the change is committed.
type Effects struct {
	Changed  bool
	Messages []history.Message
	Endings  []history.Ending
	Finished []history.Record // as each was at its ending, since the next run may have begun
	Revoked  []Revocation
}

// Revocation is a running attempt that should stop.
type Revocation struct {
	history.Ref
	Attempt int
}

// Begin starts a change, which [Instance.End] completes. Attempts that ran in the
// process of another epoch's owner were interrupted.
func (in *Instance) Begin(now history.Time, epoch int64) {
	in.now = now
	if !in.Live() {
		return
	}
	if !in.Adopted {
		in.Adopted, in.effects.Changed = true, true
	}
	if !in.Sound() {
		in.BlockAwhile(in.damage)
		return
	}
	if in.Kind.IsMachine() {
		return
	}
	in.beginRetry()
	stash := in.Stash
	in.Stash = nil
	for _, m := range stash {
		in.effects.Changed = true
		in.Accept(m)
	}
	in.recoverAttempts(epoch)
}

// Tick applies whatever has come due. It follows the messages, so that a signal
// or a result that is already here beats its timeout.
func (in *Instance) Tick() {
	if in.Recheck != 0 && in.Recheck <= in.now {
		in.unblock()
	}
	if in.tickCondition(); !in.acting() {
		return
	}
	switch {
	case in.Started != 0 || in.StartAt > in.now:
	case in.Kind.IsMachine():
		in.Started, in.effects.Changed = in.now, true
	default:
		in.start(in.Input)
		in.Input = history.Payload{}
	}
	var due []uint64
	for seq, at := range in.timers {
		if at <= in.now {
			due = append(due, seq)
		}
	}
	slices.SortFunc(due, func(a, b uint64) int { return cmp.Or(cmp.Compare(in.timers[a], in.timers[b]), cmp.Compare(a, b)) })
	for _, seq := range due {
		in.close(seq, history.Completed, history.Payload{})
	}
	in.tickAttempts()
	in.runJob()
}

// NeedsTurn reports whether the code has inputs to see.
func (in *Instance) NeedsTurn() bool {
	return in.runnable() && in.Started != 0 && !in.Kind.IsMachine() && (in.Rewind || in.hasNews())
}

func (in *Instance) hasNews() bool {
	return slices.ContainsFunc(in.Log[in.Seen:], func(e history.Event) bool { return e.Kind.IsInput() })
}

func (in *Instance) runnable() bool {
	return in.Live() && !in.Suspended && in.Blocked == "" && !in.Gated()
}

// acting reports whether its open steps may go ahead. A retry may yet drop them.
func (in *Instance) acting() bool { return in.runnable() && (!in.Rewind || in.Kind.IsMachine()) }

// Apply takes in the result of a turn over the whole log.
func (in *Instance) Apply(r replay.Result) {
	in.effects.Changed = true
	if r.Salvage != nil {
		in.rewind(*r.Salvage)
		return
	}
	if !slices.ContainsFunc(r.Unread, func(i int) bool { return in.Log[i].Starts }) {
		in.Restarts = nil
	}
	if len(in.Log)+len(r.Commands) > history.MaxEvents {
		in.overflow()
		return
	}
	in.Awaits, in.CleanedUp = r.Awaits, r.CleanedUp
	if !r.Status.IsZero() {
		in.Status = r.Status
	}
	for _, c := range r.Commands {
		in.Seq = c.Seq
		if c.Kind == history.StartChild {
			c.Target = history.Work{Spec: *c.Spec, ID: c.Target}.Target(in.ref(c.Seq))
		}
		if c.Kind == history.Finish {
			c.Value = history.Payload{} // The record holds it.
		}
		in.append(c)
	}
	in.Seen = len(in.Log)
	for _, c := range r.Commands {
		in.obey(c, r)
	}
}

func (in *Instance) obey(c history.Event, r replay.Result) {
	switch c.Kind {
	case history.StartChild:
		in.startChild(in.steps[c.Seq].Event)
	case history.SendSignal:
		in.sendSignal(c)
	case history.CancelStep:
		in.cancelStep(c.Of)
	case history.Finish:
		starts := in.Restarts
		in.finish(c.State, c.Value)
		in.restart(starts, r.Unread)
	case history.Continue:
		in.continueAsNew(c.Value, r.Unread)
	default:
	}
}

// Block stops the code from running until the instance is unblocked.
func (in *Instance) Block(cause error) {
	if text := history.Clip(cause.Error(), 8<<10); text != in.Blocked {
		in.Blocked, in.effects.Changed = text, true
	}
}

// BlockAwhile is Block for a cause that may pass with no deploy, such as a codec's
// key service being down.
func (in *Instance) BlockAwhile(cause error) {
	if in.Block(cause); in.Recheck <= in.now {
		in.Recheck, in.effects.Changed = in.now.Add(5*time.Minute), true
	}
}

func (in *Instance) unblock() {
	if in.Blocked != "" {
		in.Blocked, in.Recheck, in.effects.Changed = "", 0, true
	}
}

// maxBacklog bounds an instance's index rows. Its other routes follow as these
// empty.
const maxBacklog = 16

// backlog keeps each route's place in its line for as long as any activity waits.
func (in *Instance) backlog() (queues []history.Queue) {
	routes := in.readyRoutes()
	for _, route := range routes[:min(len(routes), maxBacklog)] {
		q := history.Queue{Route: route, Since: in.now, N: len(in.ready[route])}
		if i := slices.IndexFunc(in.Backlog, func(old history.Queue) bool { return old.Route == route }); i >= 0 {
			q.Since = in.Backlog[i].Since
		}
		queues = append(queues, q)
	}
	return queues
}

// End completes a change: it brings the index fields up to date and returns the
// effects.
func (in *Instance) End() Effects {
	active, wake, backlog := in.NeedsTurn(), history.Sooner(in.Recheck, in.Rewatch), []history.Queue(nil)
	for _, a := range in.Attempts {
		active = active || a.Place == history.Local && in.Sound()
	}
	if !in.acting() {
		in.returnIdlePermits()
	} else {
		if wake = in.Alarm; in.Started == 0 {
			wake = max(in.StartAt, 1)
		}
		for _, due := range in.timers {
			wake = history.Sooner(wake, due)
		}
		for _, a := range in.Attempts {
			wake = history.Sooner(wake, a.Due)
		}
		backlog = in.backlog()
	}
	if active != in.Active || wake != in.Wake || !slices.Equal(backlog, in.Backlog) {
		in.Active, in.Wake, in.Backlog, in.effects.Changed = active, wake, backlog, true
	}
	effects := in.effects
	in.effects = Effects{}
	return effects
}

func (in *Instance) overflow() {
	in.stop(history.StateFailed, history.Fail(fmt.Errorf(
		"%w: the history would pass %d events: call ContinueAsNew in long loops, or split the work among children",
		history.ErrTooLarge, history.MaxEvents)))
}

func (in *Instance) ref(seq uint64) history.Ref { return history.Ref{ID: in.ID, Run: in.Run, Seq: seq} }

func (in *Instance) send(m history.Message) { in.effects.Messages = append(in.effects.Messages, m) }

func (in *Instance) reply(to *history.Ref, state history.State, value history.Payload) {
	if to != nil {
		in.send(history.Message{Kind: history.MsgReply, To: to.ID, Run: to.Run, Seq: to.Seq, State: state, Value: value})
	}
}
