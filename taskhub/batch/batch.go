package batch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/leasehub/leasehub/internal/builtin"
	"github.com/leasehub/leasehub/internal/client"
	"github.com/leasehub/leasehub/internal/model"
	"github.com/leasehub/leasehub/internal/request"
	"github.com/leasehub/leasehub/taskhub"
)

// The limits of one batch. Its members' inputs may have 32 MiB in all.
const (
	maxMembers = 100_000
	maxLabels  = 50
)

// ErrIncomplete is the error of a batch in which a member failed or was canceled.
// It comes with the [Counts].
var ErrIncomplete = model.ErrBatch

// Counts is how far a batch has come. A member counts as it first ended, even if it
// is retried by hand afterwards.
type Counts struct {
	Total     int `json:"total"`
	Pending   int `json:"pending"`
	Completed int `json:"completed"`
	Failed    int `json:"failed"`
	Canceled  int `json:"canceled"` // or terminated
	Skipped   int `json:"skipped"`
}

// Batch is up to 100,000 members, of up to 50 definitions and chains, with up to
// 32 MiB of input in all. The zero value is an empty batch, which completes at once.
// A mistake is reported when it is started.
type Batch struct {
	plan  builtin.Plan
	specs map[string]int
	err   error
}

// Member is one job or workflow of a batch.
type Member struct {
	batch  *Batch
	number int
}

// Add adds a member. Members run in any order, except that those with one
// [taskhub.OrderedBy] key run in the order added.
func (b *Batch) Add(work taskhub.Work) Member { return b.add(work, builtin.Item{}) }

// AddAfter adds a member that starts when an earlier one has ended as asked, and is
// otherwise skipped. The batch waits for it.
func (b *Batch) AddAfter(parent Member, when taskhub.When, work taskhub.Work) Member {
	if parent.batch != b {
		b.fail(errors.New("the member to follow is not of this batch"))
	}
	b.fail(model.When(when).Check())
	return b.add(work, builtin.Item{After: parent.number, When: model.When(when)})
}

// Len is the number of members.
func (b *Batch) Len() int { return len(b.plan.Items) }

func (b *Batch) fail(err error) {
	if err != nil && b.err == nil {
		b.err = fmt.Errorf("member %d: %w", b.Len()+1, err)
	}
}

func (b *Batch) add(work taskhub.Work, item builtin.Item) Member {
	w, err := request.Work(work).Get()
	if b.fail(err); b.Len() == maxMembers {
		b.fail(fmt.Errorf("%w: a batch has up to %d members: start several from a workflow", taskhub.ErrTooLarge, maxMembers))
	}
	item.Input, item.ID, item.Delay, item.Lane, item.Unique = w.Input.JSON, w.ID, w.Delay, w.Spec.Lane, w.Spec.Unique
	w.Spec.Lane, w.Spec.Unique = "", ""
	shared, _ := json.Marshal(w.Spec) // It always encodes.
	var known bool
	if item.Spec, known = b.specs[string(shared)]; !known {
		if b.specs == nil {
			b.specs = map[string]int{}
		}
		item.Spec, b.plan.Specs = len(b.plan.Specs), append(b.plan.Specs, w.Spec)
		b.specs[string(shared)] = item.Spec
	}
	b.plan.Items = append(b.plan.Items, item)
	return Member{b, b.Len()}
}

func definition() *taskhub.Workflow[*builtin.Plan, Counts] {
	return taskhub.NewWorkflow[*builtin.Plan, Counts](model.SystemName(model.KindBatch))
}

// option makes a workflow's start into the batch's.
func (b *Batch) option() taskhub.InstanceOption {
	return taskhub.InstanceOption(request.NewOption(func(s *request.Start) {
		s.Spec.Kind, s.Spec.Holds = model.KindBatch, b.plan.Labels(func(int) bool { return true })
		s.NeedsFormat2 = slices.ContainsFunc(b.plan.Specs, func(spec model.Spec) bool { return spec.NeedsFormat2() })
		if s.Fail(b.err); len(s.Spec.Holds) > maxLabels {
			s.Fail(fmt.Errorf("%w: it has %d definitions and chains, and may have %d", taskhub.ErrTooLarge, len(s.Spec.Holds), maxLabels))
		}
	}))
}

// Start starts the batch. Once it returns nil, every member will run. Wait gives the
// counts, also beside [ErrIncomplete] or a cancellation.
func (b *Batch) Start(ctx context.Context, hub *taskhub.Hub, opts ...taskhub.StartOption) (*taskhub.Run[Counts], error) {
	return definition().Start(ctx, hub, &b.plan, append(slices.Clip(opts), b.option())...)
}

// Call runs the batch as a child of a workflow, and waits for it.
func (b *Batch) Call(f *taskhub.Flow, opts ...taskhub.ChildOption) (Counts, error) {
	return b.Go(f, opts...).Get(f)
}

// Go starts the batch as a child of a workflow.
func (b *Batch) Go(f *taskhub.Flow, opts ...taskhub.ChildOption) *taskhub.Future[Counts] {
	return definition().Go(f, &b.plan, append(slices.Clip(opts), b.option())...)
}

// Attach returns the run of an existing batch.
func Attach(hub *taskhub.Hub, id string) *taskhub.Run[Counts] { return definition().Attach(hub, id) }

// ProgressOption is a setting of [Progress]. There are none yet.
type ProgressOption interface{ applyProgress() }

// Progress reads a batch's counts, in one request once it has begun. [Members] says
// which they are.
func Progress(ctx context.Context, hub *taskhub.Hub, id string, _ ...ProgressOption) (Counts, error) {
	counts, err := client.Reread(func() (Counts, error) { return progress(ctx, (*client.Hub)(hub), id) })
	if err != nil {
		return Counts{}, fmt.Errorf("read batch %q: %w", model.Clip(id, model.MaxID), err)
	}
	return counts, nil
}

func progress(ctx context.Context, hub *client.Hub, id string) (Counts, error) {
	in, err := hub.Find(ctx, id)
	switch {
	case err != nil:
		return Counts{}, err
	case in.Kind != model.KindBatch:
		return Counts{}, fmt.Errorf("it is a %s", in.Kind)
	case !in.Status.IsZero():
		return model.Decode[Counts](in.Status)
	}
	input, err := hub.Store().Open(ctx, in.Input)
	if err != nil {
		return Counts{}, err
	}
	plan, err := model.Decode[builtin.Plan](input)
	n := len(plan.Items)
	if in.Live() {
		return Counts{Total: n, Pending: n}, err
	}
	if in.Final == model.StateSkipped {
		return Counts{Total: n, Skipped: n}, err
	}
	return Counts{Total: n, Canceled: n}, err
}
