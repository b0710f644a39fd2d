package batch

import (
	"cmp"
	"context"
	"fmt"

	"github.com/leasehub/leasehub/internal/builtin"
	"github.com/leasehub/leasehub/internal/client"
	"github.com/leasehub/leasehub/internal/model"
	"github.com/leasehub/leasehub/taskhub"
)

// MemberInfo describes one member of a batch, once the batch has been started.
type MemberInfo struct {
	_ [0]func() // No == and no unkeyed literals, so that any field can be added.

	Number int    `json:"number"` // from 1, in the order added
	ID     string `json:"id"`     // no instance has it until the batch starts the member, which it may never do
	Name   string `json:"name"`
	// Counted is the field of [Counts] that counts the member: "pending", "completed", "failed",
	// "canceled" or "skipped".
	Counted string `json:"counted"`
}

// MembersOption is a setting of [Members]. There are none yet.
type MembersOption interface{ applyMembers() }

// Members lists a batch's members as [Progress] counts them, including those that were never started. It
// reads the batch's whole input, so if the hub has a codec, it must be opened with that codec.
func Members(ctx context.Context, hub *taskhub.Hub, id string, _ ...MembersOption) ([]MemberInfo, error) {
	members, err := client.Reread(func() ([]builtin.Member, error) { return readMembers(ctx, (*client.Hub)(hub), id) })
	if err != nil {
		return nil, fmt.Errorf("read batch %q: %w", model.Clip(id, model.MaxID), err)
	}
	all := make([]MemberInfo, len(members))
	for i, m := range members {
		all[i] = MemberInfo{Number: i + 1, ID: m.ID, Name: m.Name, Counted: cmp.Or(string(m.Ended), "pending")}
	}
	return all, nil
}

func readMembers(ctx context.Context, hub *client.Hub, id string) ([]builtin.Member, error) {
	in, err := hub.Find(ctx, id)
	if err != nil {
		return nil, err
	}
	if in.Kind != model.KindBatch {
		return nil, fmt.Errorf("it is a %s", in.Kind)
	}
	input, err := hub.Store().Open(ctx, in.Input)
	if err != nil {
		return nil, err
	}
	plan, err := model.Decode[builtin.Plan](input)
	if err != nil {
		return nil, err
	}
	return builtin.Members(&in.Record, &plan)
}
