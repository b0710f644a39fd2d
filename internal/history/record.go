package history

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strings"
)

// Ref names a step of a run.
type Ref struct {
	ID  string `json:"id"`
	Run string `json:"run"`
	Seq uint64 `json:"seq"`
}

// Key is a short name for the step, unique in the hub. It is an activity's
// idempotency key and a child's run.
func (r Ref) Key() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s:%d", r.Run, r.Seq))
	return strings.ToLower(base32.StdEncoding.EncodeToString(sum[:])[:26])
}

// NewToken returns a random name, such as a run's.
func NewToken() string { return strings.ToLower(rand.Text()) }

// Spec says what to start.
type Spec struct {
	Kind    Kind     `json:"kind"`
	Name    string   `json:"name"`
	Code    string   `json:"code,omitempty"` // the workflow that runs it, if not that of its Name
	Run     string   `json:"run,omitempty"`  // tells this use of an id from others
	Tags    []string `json:"tags,omitempty"`
	StartAt Time     `json:"startAt,omitempty"`
	Reuse   bool     `json:"reuse,omitempty"` // it may replace a finished instance
	Trace   string   `json:"trace,omitempty"` // the W3C parent of its next span
	Parent  *Ref     `json:"parent,omitempty"`

	Policy Policy     `json:"policy,omitzero"` // of a job
	Holds  []string   `json:"holds,omitempty"` // other names and chains under which it is pending
	Lane   string     `json:"lane,omitempty"`
	Unique string     `json:"unique,omitempty"`
	After  *Condition `json:"after,omitempty"`
}

// Workflow names the handler that has the instance's code.
func (s *Spec) Workflow() string { return cmp.Or(s.Code, s.Name) }

// Record is all that is known of an instance beside its log.
type Record struct {
	ID string `json:"id"`
	Spec
	Created Time    `json:"created"`
	Input   Payload `json:"input,omitzero"` // until it moves to the Started event
	Started Time    `json:"started,omitempty"`

	Adopted   bool   `json:"adopted,omitempty"` // an owner counts it as live
	Rewind    bool   `json:"rewind,omitempty"`  // a client asks to retry the failed step
	Suspended bool   `json:"suspended,omitempty"`
	Blocked   string `json:"blocked,omitempty"` // why its code cannot run
	Recheck   Time   `json:"recheck,omitempty"` // when to try again unasked

	Final     State   `json:"final,omitempty"`
	Finished  Time    `json:"finished,omitempty"`
	Outcome   Payload `json:"outcome,omitzero"` // the output or the failure
	CleanedUp bool    `json:"cleanedUp,omitempty"`

	Generation int    `json:"generation,omitempty"` // raised whenever the log is replaced
	Seen       int    `json:"seen,omitempty"`       // events of the log that code has seen
	Seq        uint64 `json:"seq,omitempty"`        // the last number used
	RetriedTo  uint64 `json:"retriedTo,omitempty"`  // steps up to this one were asked for before a retry

	Status   Payload             `json:"status,omitzero"`
	Awaits   []string            `json:"awaits,omitempty"` // names of signals
	Attempts map[uint64]*Attempt `json:"attempts,omitempty"`
	Stash    []Message           `json:"stash,omitempty"` // for its machine, or kept while its log is unreadable
	// Restarts are the starts of signals that may have come too late for the code. Each
	// is for those from the place Seq of the log on.
	Restarts []Message `json:"restarts,omitempty"`

	Number   uint64 `json:"number,omitempty"`   // in its lane
	InLine   bool   `json:"inLine,omitempty"`   // behind another
	Watching bool   `json:"watching,omitempty"` // it has asked its parent for word
	Rewatch  Time   `json:"rewatch,omitempty"`  // when to ask again for a parent that was not there
	Misses   int    `json:"misses,omitempty"`
	Watchers []Ref  `json:"watchers,omitempty"` // its continuations

	// A machine's own.
	Memory json.RawMessage `json:"memory,omitempty"`
	Pages  []Payload       `json:"pages,omitempty"`
	Alarm  Time            `json:"alarm,omitempty"`

	// Why an owner must look at it. Each has an index row.
	Active  bool    `json:"active,omitempty"` // now, after a crash
	Wake    Time    `json:"wake,omitempty"`
	Backlog []Queue `json:"backlog,omitempty"` // when a slot is free

	Rostered bool `json:"rostered,omitempty"` // its partition's head stands for its active row and its listing
}

// Queue is an instance's activities of one route that wait for a slot.
type Queue struct {
	Route
	Since Time `json:"since"`
	N     int  `json:"n"`
}

// NewRecord is an instance that no owner has seen.
func NewRecord(id string, spec Spec, input Payload, now Time) Record {
	r := Record{ID: id, Spec: spec, Input: input, Created: now, Active: true}
	if spec.Kind.IsFixture() { // Its machine must see every request, even a pause that comes first.
		r.Started = now
	}
	return r
}

// Running returns the state of the attempt that a report is from, or nil if that
// attempt is over.
func (r *Record) Running(report Message) *Attempt {
	a := r.Attempts[report.Seq]
	if a == nil || r.Run != report.Run || r.Generation != report.Generation || a.N != report.Attempt || a.Place == "" {
		return nil
	}
	return a
}

// Heeds reports whether a report would count: a success does from any attempt.
func (r *Record) Heeds(report Message) bool {
	return r.Running(report) != nil || report.Verdict == Succeeded && r.Run == report.Run && r.Attempts[report.Seq] != nil
}

// Revive turns a failed instance's record into one that asks for a retry.
func (r *Record) Revive() {
	r.Final, r.Finished, r.Outcome, r.CleanedUp = "", 0, Payload{}, false
	r.Rewind, r.Active = true, true
}

// Live reports whether the instance exists and is unfinished.
func (r *Record) Live() bool { return r.Run != "" && r.Final == "" }

// Gated reports whether the instance waits for its lane or its parent.
func (r *Record) Gated() bool { return r.InLine || r.After != nil && r.After.Ended == "" }

// State sums the record up.
func (r *Record) State() State {
	switch {
	case r.Final != "":
		return r.Final
	case r.Suspended:
		return StateSuspended
	case r.Blocked != "":
		return StateBlocked
	case r.Gated() || r.Started == 0 && r.StartAt > r.Created:
		return StateScheduled
	}
	return StateRunning
}

// Payloads yields every payload that r holds.
func (r *Record) Payloads() iter.Seq[Payload] {
	return func(yield func(Payload) bool) {
		all := append([]Payload{r.Input, r.Outcome, r.Status}, r.Pages...)
		for _, a := range r.Attempts {
			all = append(all, a.Error, a.Progress.Value)
		}
		for _, m := range slices.Concat(r.Stash, r.Restarts) {
			for _, p := range m.Payloads() {
				all = append(all, *p)
			}
		}
		for _, p := range all {
			if !yield(p) {
				return
			}
		}
	}
}
