package taskhub

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/leasehub/leasehub/internal/history"
	"github.com/leasehub/leasehub/internal/instance"
	"github.com/leasehub/leasehub/internal/store"
)

// State is where an instance stands.
type State string

// The states. The last five are final.
const (
	Scheduled  State = "scheduled" // it waits for its time, its parent or its turn in its lane
	Running    State = "running"   // also while it waits, for a signal or for a worker
	Suspended  State = "suspended"
	Blocked    State = "blocked" // its code cannot run; Status.Blocked says why
	Completed  State = "completed"
	Failed     State = "failed"
	Canceled   State = "canceled"
	Terminated State = "terminated"
	Skipped    State = "skipped"
)

// Final reports whether an instance in this state has finished.
func (s State) Final() bool { return slices.Contains(history.FinalStates(), history.State(s)) }

// Status is all that is known of an instance.
type Status struct {
	ID     string   `json:"id"`
	Name   string   `json:"name"`
	Kind   string   `json:"kind"` // "workflow", "job", "batch", "limit" or "schedule"
	State  State    `json:"state"`
	Tags   []string `json:"tags,omitempty"`
	Parent string   `json:"parent,omitempty"` // the id of the workflow, batch or schedule that started it
	After  string   `json:"after,omitempty"`  // the id that it is a continuation of
	Lane   string   `json:"lane,omitempty"`   // from [OrderedBy]
	Unique string   `json:"unique,omitempty"`

	Created  time.Time `json:"created"`
	StartAt  time.Time `json:"startAt,omitzero"` // if it was delayed
	Started  time.Time `json:"started,omitzero"` // zero until an owner has begun it; a limit or a schedule begins at once
	Finished time.Time `json:"finished,omitzero"`

	Input   json.RawMessage `json:"input,omitempty"` // the latest, after a continue-as-new
	Output  json.RawMessage `json:"output,omitempty"`
	Custom  json.RawMessage `json:"custom,omitempty"` // from [Flow.SetStatus]
	Failure *Failure        `json:"failure,omitempty"`
	Blocked string          `json:"blocked,omitempty"`

	CleanedUp bool `json:"cleanedUp,omitempty"` // its clean-ups have run, so [Hub.Retry] needs [DespiteCleanup]

	Steps   []Step   `json:"steps,omitempty"`   // that it waits for
	Signals []string `json:"signals,omitempty"` // likewise

	// Unreadable says why some value or the history is left out, if one is: its
	// blob is missing, or the hub was opened without its codec.
	Unreadable string `json:"unreadable,omitempty"`

	History *History `json:"history,omitempty"` // only [WithHistory]
}

// Step is something that an instance has begun and waits for.
type Step struct {
	Number int       `json:"number"`
	Kind   string    `json:"kind"` // "activity", "timer", "child", "signal" or "permit"
	Name   string    `json:"name,omitempty"`
	Target string    `json:"target,omitempty"` // the id of the child, the signal's receiver or the limit
	Since  time.Time `json:"since"`
	Due    time.Time `json:"due,omitzero"` // of a timer, a retry or a timeout

	// Of an activity:
	Pool     string          `json:"pool,omitempty"`
	Stage    string          `json:"stage,omitempty"`   // "limited", "backlog", "running", "queued" (or running elsewhere), "retrying" or "outside"
	Attempt  int             `json:"attempt,omitempty"` // how many have begun
	Failure  *Failure        `json:"failure,omitempty"` // the last
	Progress json.RawMessage `json:"progress,omitempty"`
}

// StatusOption is a setting of [Hub.Status].
type StatusOption interface{ withHistory() bool }

// WithHistory has [Hub.Status] read the whole history, with every value in it.
func WithHistory() StatusOption { return withHistory{} }

type withHistory struct{}

func (withHistory) withHistory() bool { return true }

// Status reads an instance, or returns [ErrNotFound].
func (h *Hub) Status(ctx context.Context, id string, opts ...StatusOption) (*Status, error) {
	in, err := h.client().Inspect(ctx, id)
	if in == nil {
		return nil, onInstance("read", id, err)
	}
	r := reader{ctx: ctx, store: h.client().Store(), damage: err}
	s := r.status(in)
	withLog := in.Sound() && slices.ContainsFunc(opts, StatusOption.withHistory)
	for i := 0; withLog && i < len(in.Log); i++ {
		in.Log[i].Value = r.open(in.Log[i].Value)
	}
	if r.err != nil {
		return nil, onInstance("read", id, r.err)
	}
	if r.damage != nil {
		s.Unreadable = r.damage.Error()
	}
	if withLog {
		s.History = (*History)(history.Save(&in.Record, in.Log, s.Unreadable))
	}
	return s, nil
}

// reader opens payloads. One that is damaged is left out, since the rest is then
// needed most.
type reader struct {
	ctx         context.Context
	store       *store.Store
	err, damage error
}

func (r *reader) open(p history.Payload) history.Payload {
	if r.err != nil {
		return history.Payload{}
	}
	p, err := r.store.Open(r.ctx, p)
	if errors.Is(err, store.ErrDamaged) {
		r.damage = cmp.Or(r.damage, err)
	} else {
		r.err = err
	}
	return p
}

func (r *reader) failure(p history.Payload) *Failure {
	if p = r.open(p); p.IsZero() {
		return nil
	}
	return (*Failure)(history.FailureOf(p))
}

func (r *reader) status(in *instance.Instance) *Status {
	s := &Status{
		ID: in.ID, Name: in.Name, Kind: string(in.Kind), State: State(in.State()), Tags: in.Tags, Lane: in.Lane, Unique: in.Unique,
		Created: in.Created.Std(), StartAt: in.StartAt.Std(), Started: in.Started.Std(), Finished: in.Finished.Std(),
		Custom: r.open(in.Status).JSON, Blocked: in.Blocked, CleanedUp: in.CleanedUp, Signals: in.Awaits,
	}
	if in.Parent != nil {
		s.Parent = in.Parent.ID
	}
	if in.After != nil {
		s.After = in.After.ID
	}
	input := in.Input
	if i := slices.IndexFunc(in.Log, func(e history.Event) bool { return e.Kind == history.Started }); i >= 0 {
		input = in.Log[i].Value
	}
	s.Input = r.open(input).JSON
	if in.Outcome = r.open(in.Outcome); s.State == Completed {
		s.Output = in.Outcome.JSON
	} else {
		s.Failure = r.failure(in.Outcome)
	}
	for _, c := range in.OpenSteps() {
		s.Steps = append(s.Steps, r.step(c, in.Attempts[c.Seq]))
	}
	return s
}

func (r *reader) step(c history.Event, a *history.Attempt) Step {
	s := Step{Number: int(c.Seq), Kind: string(c.Kind), Name: c.Name, Target: c.Target, Since: c.At.Std(), Due: c.Due.Std()}
	if c.Kind != history.RunActivity {
		return s
	}
	s.Pool, s.Stage = c.Route().Pool, "backlog"
	if a == nil {
		return s
	}
	s.Attempt, s.Due, s.Failure, s.Progress = a.N, a.Due.Std(), r.failure(a.Error), r.open(a.Progress.Value).JSON
	switch {
	case a.Place == history.Local:
		s.Stage = "running"
	case a.Place != "":
		s.Stage = string(a.Place)
	case a.Asking:
		s.Stage, s.Target = "limited", c.Policy.Limits[a.Permits].ID()
	case a.Due != 0:
		s.Stage = "retrying"
	}
	return s
}
