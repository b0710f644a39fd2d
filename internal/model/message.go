package model

import (
	"slices"
	"time"
)

// MessageKind says what a [Message] asks or tells.
type MessageKind string

// These must be applied once and in order, so they travel on streams.
const (
	MsgStart     MessageKind = "start"     // Spec, Input; with a Name, also that signal; From gets a reply
	MsgSignal    MessageKind = "signal"    // Name, Value; From gets a reply
	MsgCancel    MessageKind = "cancel"    // Value is the failure; with the State failed, it ends in that
	MsgTerminate MessageKind = "terminate" // likewise; with a State, it ends in that
	MsgSuspend   MessageKind = "suspend"
	MsgResume    MessageKind = "resume"
	MsgUnblock   MessageKind = "unblock"
	MsgReply     MessageKind = "reply"   // step Seq ended in State, with Value
	MsgWatch     MessageKind = "watch"   // From wants a MsgEnded
	MsgEnded     MessageKind = "ended"   // the parent did, in State
	MsgProceed   MessageKind = "proceed" // number Seq is first in its lane
	MsgGrant     MessageKind = "grant"   // limit Name, to round Attempt of step Seq

	// A MsgSignal to an entity is an operation that nobody waits for.
	MsgRequest  MessageKind = "request"  // Name, Value; with a Spec and Input, also that start; its [Caller] gets an answer
	MsgWithdraw MessageKind = "withdraw" // From no longer wants its request handled
	MsgAnswer   MessageKind = "answer"   // see [Answer.Message]
	MsgEmit     MessageKind = "emit"     // an item of feed Name, in Progress; from step Seq, by emitter Call
)

// These are harmless when repeated or late.
const (
	MsgHint   MessageKind = "hint"   // a client wrote the instance's row
	MsgReport MessageKind = "report" // of attempt number Attempt of step Seq
)

// Known reports whether this release has the kind.
func (k MessageKind) Known() bool {
	return slices.Contains([]MessageKind{
		MsgStart, MsgSignal, MsgCancel, MsgTerminate, MsgSuspend, MsgResume, MsgUnblock,
		MsgReply, MsgWatch, MsgEnded, MsgProceed, MsgGrant, MsgHint, MsgReport,
		MsgRequest, MsgWithdraw, MsgAnswer, MsgEmit,
	}, k)
}

// IsControl reports whether a message of this kind changes whether its instance runs.
func (k MessageKind) IsControl() bool {
	return k == MsgCancel || k == MsgTerminate || k == MsgSuspend || k == MsgResume || k == MsgUnblock
}

// Message is something for one instance.
type Message struct {
	Kind MessageKind `json:"kind"`
	To   string      `json:"to"`
	Run  string      `json:"run,omitempty"` // if set, other runs of the id ignore it; of a start, the run that its sender saw
	At   Time        `json:"at,omitempty"`  // when it was first sent or stored, which orders it against timers

	Name  string  `json:"name,omitempty"`
	Value Payload `json:"value,omitzero"`
	From  *Ref    `json:"from,omitempty"`
	Spec  *Spec   `json:"spec,omitempty"`
	Input Payload `json:"input,omitzero"`
	State State   `json:"state,omitempty"`
	Again bool    `json:"again,omitempty"` // of a start: a retried parent may have sent it before

	Series  string `json:"series,omitempty"`  // of Run; its later runs take the message too
	Insist  bool   `json:"insist,omitempty"`  // of a start or an unblock: see [Record.Insist]
	Forgets string `json:"forgets,omitempty"` // of a reply: see [Record.Forgets]
	Signed  bool   `json:"signed,omitempty"`  // of a report: the attempt's token had its proof

	// Of a request or an operation. A signal may have a Key too.
	Call   string `json:"call,omitempty"`   // see [Caller]
	Key    string `json:"key,omitempty"`    // likewise
	Trace  string `json:"trace,omitempty"`  // the W3C parent of its span
	Silent bool   `json:"silent,omitempty"` // of a signal: From gets a reply only if it is refused

	Seq        uint64        `json:"seq,omitempty"`
	Attempt    int           `json:"attempt,omitempty"`
	Generation int           `json:"generation,omitempty"`
	Verdict    Verdict       `json:"verdict,omitempty"`
	Due        Time          `json:"due,omitempty"`
	Ran        time.Duration `json:"ran,omitempty"` // of a report: how long the attempt's code took
	Progress   Progress      `json:"progress,omitzero"`
	Emitted    Emitted       `json:"emitted,omitzero"` // of a report: the attempt's last item

	Hint *Hint `json:"hint,omitempty"`
}

// StartsFreshID reports whether m is the first start of an id that was generated for it.
func (m *Message) StartsFreshID() bool {
	return m.Kind == MsgStart && !m.Again && MadeFor(m.To, m.Spec.Run)
}

// Labels are the names under which m is pending work while it travels.
func (m *Message) Labels() []string {
	if m.Kind != MsgStart || m.Spec.Kind == KindLimit {
		return nil
	}
	return m.Spec.Labels()
}

// Payloads returns the payloads that m carries.
func (m *Message) Payloads() []*Payload { return []*Payload{&m.Value, &m.Input, &m.Progress.Value} }

// Hint saves the owner from waiting for its next scan, and from a read.
type Hint struct {
	Key  string `json:"key"` // of the active row
	ETag string `json:"etag,omitempty"`
	Row  []byte `json:"row,omitempty"`
}

// Verdict is what became of an attempt.
type Verdict string

// The verdicts.
const (
	Succeeded   Verdict = "succeeded"   // Value is the result
	Faulted     Verdict = "faulted"     // Value is the failure; the policy may retry
	Rejected    Verdict = "rejected"    // Value is the failure, and it is permanent
	Interrupted Verdict = "interrupted" // its worker vanished
	Deferred    Verdict = "deferred"    // it will be completed by token, by Due if set
	Snoozed     Verdict = "snoozed"     // it is to run again at Due
	Returned    Verdict = "returned"    // it never began: no worker that got it had its handler
	Progressed  Verdict = "progressed"  // it runs on
	HandedOver  Verdict = "handed-over" // it runs on, backed by a queue message
	Unreadable  Verdict = "unreadable"  // Value says why its input cannot be read
)

// Known reports whether this release has the verdict.
func (v Verdict) Known() bool {
	return slices.Contains([]Verdict{Succeeded, Faulted, Rejected, Interrupted, Deferred, Snoozed, Returned, Progressed, HandedOver, Unreadable}, v)
}

// Task is one attempt of an activity, as a pool's queue carries it.
type Task struct {
	Ref
	Route
	Attempt    int           `json:"attempt"`
	Generation int           `json:"generation,omitempty"` // of the log, since a retry numbers attempts anew
	Input      Payload       `json:"input,omitzero"`
	Progress   Progress      `json:"progress,omitzero"`
	Timeout    time.Duration `json:"timeout,omitempty"`
	Trace      string        `json:"trace,omitempty"`
	Sent       Time          `json:"sent"`

	Proof     string    `json:"proof,omitempty"` // for its completion token
	Isolation Isolation `json:"isolation,omitempty"`
	Paced     bool      `json:"paced,omitempty"` // a rate waits to hear that its code has begun

	Rank
	Expires  Time     `json:"expires,omitempty"`  // it must not begin from then on, and its context ends
	Workflow string   `json:"workflow,omitempty"` // that called it, whose pause stops it too
	Tags     []string `json:"tags,omitempty"`
	Baggage  Payload  `json:"baggage,omitzero"`
	Tick     Time     `json:"tick,omitempty"`

	Repeat  bool `json:"repeat,omitempty"`  // the activity may have run before
	Begun   bool `json:"begun,omitempty"`   // it was running when it was enqueued
	Bounces int  `json:"bounces,omitempty"` // workers that had no handler for it
}

// Overdue reports whether t's deadline has come.
func (t Task) Overdue(now Time) bool { return t.Expires != 0 && t.Expires <= now }

// Line is the one that t has waited in.
func (t Task) Line() Line { return Line{t.Route, t.Rank} }

// Report returns the message that tells t's instance of a verdict.
func (t Task) Report(v Verdict, value Payload) Message {
	return Message{Kind: MsgReport, To: t.ID, Run: t.Run, Seq: t.Seq, Attempt: t.Attempt, Generation: t.Generation, Verdict: v, Value: value, Signed: v == Deferred && t.Proof != ""}
}

// Emit returns the message that gives t's instance the item with number n, from 1, of an emitter.
func (t Task) Emit(emitter, feed string, n int, item Payload) Message {
	return Message{Kind: MsgEmit, To: t.ID, Run: t.Run, Seq: t.Seq, Generation: t.Generation, Name: feed, Call: emitter, Progress: Progress{t.Attempt, n, item}}
}

// Ending tells waiters that a run finished.
type Ending struct {
	ID      string  `json:"id"`
	Run     string  `json:"run"`
	Name    string  `json:"name"`
	State   State   `json:"state"`
	Outcome Payload `json:"outcome,omitzero"` // only if small
}
