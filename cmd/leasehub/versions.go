package main

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/leasehub/leasehub/internal/tool/words"
	"github.com/leasehub/leasehub/taskhub"
	"github.com/leasehub/leasehub/taskhub/admin"
)

func newVersionsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "versions NAME",
		Short:   "Show which versions of a workflow are still needed",
		Long:    "Show the versions of a workflow that a worker has or an instance needs, and which can be deleted.",
		Example: "  leasehub versions checkout --hub shop",
		Args:    operands("NAME"),
	}
	cmd.ValidArgsFunction = complete(workNames)
	return onHub(cmd, func(ctx context.Context, hub *taskhub.Hub, args []string, out *output[[]admin.Version]) error {
		all, err := admin.Versions(ctx, hub, args[0])
		if err != nil {
			return suggest(ctx, hub, err, args[0], workNames)
		}
		t := newTable("VERSION", "UNFINISHED", "FAILED", "WORKERS", "VERDICT")
		current := slices.IndexFunc(all, func(v admin.Version) bool { return v.Current })
		for i, v := range all {
			t.add(strconv.Itoa(v.Number), words.Number(v.Unfinished), words.Number(v.Failed), words.Clip(strings.Join(v.Workers, ","), 40), advice(v, i < current))
		}
		return out.print(all, t.String())
	})
}

// advice is the verdict on a version, which is old if a higher one is current.
func advice(v admin.Version, old bool) string {
	switch {
	case len(v.Workers) == 0 && v.Unfinished > 0:
		return "needed, and no running worker has it"
	case len(v.Workers) == 0:
		return "no running worker has it; a retry of its failed instances would need it"
	case v.Current:
		return "current: new instances take it"
	case v.Deletable && v.Failed > 0:
		return "can be deleted, unless its failed instances are to be retried"
	case v.Deletable:
		return "can be deleted: it has no instances left"
	case v.Unfinished > 0:
		return "keep it: instances still need it"
	case old:
		return "keep it for now: a worker that lacks the current version may still be running"
	}
	return "new: it becomes current once every owner has it"
}
