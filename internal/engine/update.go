package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/leasehub/leasehub/internal/engine/commit"
	"github.com/leasehub/leasehub/internal/instance"
	"github.com/leasehub/leasehub/internal/model"
	"github.com/leasehub/leasehub/internal/store"
	"github.com/leasehub/leasehub/logging"
)

// update is one try at applying inputs to an instance. See [engine.update] for the order of its methods.
type update struct {
	*loaded
	e          *engine
	inputs     []input
	last       error // of the try before
	uploads    *store.Uploads
	was        store.Standing
	wasBlocked string

	start       *directStart // that created the instance
	relay, next *relay       // from the job before it in its lane, and to the one after
	key         keyChange
	onCommit    []func() // such as the ends of spans
	uncertain   bool     // its commit may well be refused, so its turn must leave no trace
	snoozed     bool     // a timer that is due must wait, and the instance will be woken when it may fire
	crashNote   crashNote
	postponed   bool // its turn is left for later
	attempts    attempts
	effects     instance.Effects
	saved       store.Change
	committed   bool
}

// accept gives the instance its messages, and lets its deadlines pass.
func (u *update) accept(ctx context.Context) error {
	if err := u.recall(ctx); err != nil {
		return err
	}
	u.Pauses = u.e.Hub.Notices().Pauses
	u.Begin(u.e.p.Now(), u.e.committer.Head().Epoch)
	u.key.held, u.Home, u.NewRun = u.Key(), u.e.p.Home, model.RandomID
	for _, in := range u.inputs {
		if m := in.misuse; m != nil && u.Live() && m.run == u.Run && u.Blocked == "" {
			u.Block(m.cause)
			u.e.Turns.Drop(&u.code)
		}
		switch {
		case in.start != nil && u.Run == "" && u.last == nil:
			u.start = in.start
		case in.relay != nil && u.takesRelay(in):
			u.relay, u.behind = in.relay, in.relay.behind
		case in.message == nil || in.start != nil || in.relay != nil:
			continue
		}
		u.Accept(*in.message)
	}
	if err := u.key.take(ctx, u.e, u.loaded); err != nil {
		return err
	}
	waited := u.Started == 0
	u.Tick(u.heardUntil())
	// A direct start's id may turn out to be taken, and a client may have replaced a debounced input.
	u.uncertain = u.start != nil && !model.MadeFor(u.ID, u.Run) || waited && u.Debounce != nil
	if waited && u.Started != 0 && traced(u.Kind) {
		span := u.e.beginSpan(ctx, u.loaded)
		u.onCommit = append(u.onCommit, func() { span.End() })
	}
	return nil
}

func (u *update) commit(ctx context.Context) (err error) {
	e := u.e
	u.effects, u.saved = u.End(), store.Change{Stored: u.stored}
	if u.postponed && u.NeedsMachine() { // Nothing else would bring the next owner to it.
		u.Active, u.effects.Changed = true, true
	}
	if err := u.deadLetter(ctx); err != nil {
		return err
	}
	laneWrites, laneMessages, err := u.settleKey(ctx)
	if err != nil {
		return err
	}
	c := &commit.Change{Marks: marksOf(u.inputs), Tasks: u.attempts.queued, Endings: store.Brief(u.effects.Endings, u.Run)}
	answers, err := u.publish(ctx, c)
	if err != nil {
		return err
	}
	if c.Letters, err = u.address(ctx, slices.Concat(laneMessages, u.effects.Messages, answers)); err != nil {
		return err
	}
	if !u.effects.Changed {
		// Even a message that changes nothing is acknowledged only under the fence: an owner
		// that has been replaced may have judged it by an old state.
		if !slices.ContainsFunc(u.inputs, needsFence) {
			return nil
		}
		c.EditHead = u.headEdit(nil)
		return u.submit(ctx, c)
	}
	if model.IsEntityID(u.ID) { // It keeps no input, and each of its messages comes once.
		u.uploads.Spend(arrivedBlobs(u.inputs))
	}
	defer u.joinRoster()()
	c.EditHead = u.headEdit(store.PostingOf(u.stored, &u.Record))
	if u.saved, err = u.uploads.Save(ctx, u.stored, &u.Record, u.Log, arrivedBlobs(u.inputs), e.p.Archive(u.effects.Replaced)...); err != nil {
		return err
	}
	c.Writes, c.Changed = slices.Concat(u.saved.Writes, laneWrites), []string{u.ID}
	if u.start != nil {
		if c.Consent = u.start.consent; !u.start.decide() {
			return errDeclined
		}
	}
	err = u.submit(ctx, c)
	if u.start != nil && store.RefusedRow(err) == store.InstanceKey(u.ID) && !c.Resent {
		u.start.refused.Store(true)
	}
	if err == nil { // Otherwise the committer may still have the change.
		u.saved.Stored.ETag = c.ETag
	}
	return err
}

// deadLetter keeps the messages that were acknowledged and cannot be applied.
func (u *update) deadLetter(ctx context.Context) error {
	for _, m := range slices.Concat(u.effects.Refused, u.effects.Unfit) {
		cause := fmt.Errorf("its input does not decode as that of operation %q", m.Name)
		if m.Kind == model.MsgStart {
			cause = fmt.Errorf("its signal is for a %q, and the id has since been taken by a %q", m.Spec.Name, u.Name)
		}
		var err error
		if m.Value, err = u.e.p.Uploads().Copy(ctx, m.Value); err != nil && !errors.Is(err, store.ErrDamaged) { // The instance may have had the blob.
			return err
		}
		if err := u.e.p.Route.DeadLetter(ctx, model.Envelope{Messages: []model.Message{m}}, cause); err != nil {
			return err
		}
	}
	return nil
}

// headEdit returns the update's change to the partition's head.
func (u *update) headEdit(posting *store.Posting) func(*store.Head) {
	counts, note := u.was.To(store.StandingOf(&u.Record)), u.crashNote.name
	revokesElsewhere := !u.e.locals.has(u.effects.Revoked)
	return func(h *store.Head) {
		for _, count := range counts {
			h.Add(count)
		}
		if revokesElsewhere {
			h.Revoked++
		}
		if posting != nil {
			h.Post(posting)
		}
		h.Raised = h.Raised || u.e.p.Raised()
		delete(h.Turns, note)
	}
}

// release lets a committed update have its effects.
func (u *update) release(ctx context.Context) {
	e, keys := u.e, u.saved.Stored.Keys
	if u.snoozed { // Its timer must not wake it again and again meanwhile.
		keys = slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return strings.HasPrefix(key, store.TimerPrefix) })
	}
	if u.start != nil {
		u.start.created.Store(true)
	}
	e.scheduler.Reindex(u.Name, u.stored.Keys, keys)
	e.locals.settle(&u.Record, u.effects.Revoked)
	for _, do := range u.onCommit {
		do()
	}
	for i := range u.effects.Finished {
		e.endSpan(ctx, &u.effects.Finished[i])
	}
	e.locals.start(u.attempts.local)
	e.Hub.Metrics().Unheeded(ctx, u.Name, u.effects.Unread, u.effects.SetAside, u.effects.Unawaited)
	e.sweeper.Collect(u.saved.Garbage)
	if u.Blocked != "" && u.Blocked != u.wasBlocked {
		e.logger(ctx, u.loaded).WarnContext(ctx, logging.InstanceBlocked, logging.Error, u.Blocked)
	}
	if (u.NeedsTurn() || u.HasOperations()) && !u.postponed {
		e.inboxes.post(u.ID, input{})
	}
	u.stored, u.committed = u.saved.Stored, true
}

// end gives back all that the update holds, whether or not it was committed.
func (u *update) end(ctx context.Context) {
	if !u.committed {
		u.attempts.discard(u.e.locals)
	}
	if u.next != nil {
		u.next.result <- errDeclined
	}
	u.e.crashes.leave(ctx, u.crashNote)
	u.key.release()
	// A client may purge or replace a finished instance at any time.
	u.e.Cache.put(u.e, u.loaded, u.committed && u.Live() && u.Sound() && u.stored.ETag != "")
}

// joinRoster decides whether the instance is in the roster. A new one counts against the
// roster's size until leave is called, by when the head has it or never will.
func (u *update) joinRoster() (leave func()) {
	fits := store.FitsRoster(&u.Record)
	u.Rostered = fits && u.stored.Rostered
	if !fits || u.stored.ETag != "" {
		return func() {}
	}
	u.Rostered = int(u.e.joining.Add(1))+len(u.e.committer.Head().Roster) <= store.MaxRoster
	return func() { u.e.joining.Add(-1) }
}

func needsFence(in input) bool {
	return in.message != nil && in.message.Kind != model.MsgHint && in.start == nil && in.relay == nil
}

func marksOf(inputs []input) []store.Mark {
	var marks []store.Mark
	for _, in := range inputs {
		if in.mark != nil {
			marks = append(marks, *in.mark)
		}
	}
	return marks
}

// reject is for an instance whose own row cannot be read. It answers the requests, and
// dead-letters the other messages.
func (e *engine) reject(ctx context.Context, id string, inputs []input, cause error) error {
	e.log.WarnContext(ctx, logging.InstanceBlocked, logging.Instance, id, logging.Error, cause)
	c := &commit.Change{Marks: marksOf(inputs)}
	failure := model.Fail(errors.New("the instance's row cannot be read: see the worker's log"))
	for _, in := range inputs {
		switch m := in.message; {
		case !needsFence(in):
		case m.Kind == model.MsgRequest && m.From != nil:
			reply := model.Message{Kind: model.MsgReply, To: m.From.ID, Run: m.From.Run, Seq: m.From.Seq, State: model.StateFailed, Value: failure}
			c.Letters = append(c.Letters, store.Letter{Partition: e.Hub.PartitionOf(reply.To).N, Message: reply})
		case m.Kind == model.MsgRequest:
			a := model.Answer{Call: m.Call, State: model.StateSkipped, Value: failure}
			c.Answers, c.AnswerBytes = append(c.Answers, a), c.AnswerBytes+store.AnswerSize(a)
		default:
			if err := e.p.Route.DeadLetter(ctx, model.Envelope{Messages: []model.Message{*m}}, cause); err != nil {
				return err
			}
		}
	}
	return e.committer.Commit(ctx, c)
}

// address finds each message's partition, and gives it blobs of its own there.
func (u *update) address(ctx context.Context, messages []model.Message) ([]store.Letter, error) {
	letters := make([]store.Letter, len(messages))
	for i, m := range messages {
		if m.Spec != nil && !m.Spec.Kind.IsFixture() {
			m.Spec.Trace = cmp.Or(m.Trace, u.Trace)
		}
		if model.IsEntityID(m.To) {
			m.Trace = cmp.Or(m.Trace, u.Trace)
		}
		to := u.e.Hub.PartitionOf(m.To)
		for _, p := range m.Payloads() {
			// If the blob is missing, the receiver is blocked by that, with the cause.
			if copied, err := to.Uploads().Copy(ctx, *p); err == nil {
				*p = copied
			} else if !errors.Is(err, store.ErrDamaged) {
				return nil, err
			}
		}
		var err error
		if m.Spec != nil { // A machine's input for it is plain.
			if m.Input, err = to.Uploads().Pack(to.About(ctx, m.To, m.Spec.Tags), m.Input); err != nil {
				return nil, err
			}
		}
		letters[i] = store.Letter{Partition: to.N, Message: m}
	}
	return letters, nil
}
