package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/leasehub/leasehub/internal/client"
	"github.com/leasehub/leasehub/internal/history"
	"github.com/leasehub/leasehub/internal/words"
	"github.com/leasehub/leasehub/taskhub"
	"github.com/leasehub/leasehub/taskhub/admin"
)

// purged is the outcome of a purge.
type purged struct {
	receipt
	Purged int `json:"purged"`
}

func newPurgeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "purge [ID]",
		Short: "Delete finished instances, with their histories",
		Long: `Delete a finished instance with its history and blobs, and free its id.

With a filter, count the finished instances that match, ask, and delete them. If that is
interrupted, running it again finishes the rest.`,
		Example: `  leasehub purge order-17 --hub shop
  leasehub purge --hub shop --state completed --until 30d --yes`,
	}
	hub, out, consent := addHubFlags(cmd), addOutputFlag[purged](cmd), addConsentFlag(cmd)
	filter := addFilterFlags(cmd, hub, history.FinalStates()...)
	cmd.Args, cmd.ValidArgsFunction = idOrFilter(cmd), hub.complete(newestIDs(finalStates()...))
	cmd.RunE = hub.run(func(ctx context.Context, hub *taskhub.Hub, args []string) error {
		if len(args) == 1 {
			if err := hub.Purge(ctx, args[0]); err != nil {
				return err
			}
			return out.print(purged{receipt{"purge", args[0]}, 1}, fmt.Sprintf("purged %q\n", args[0]))
		}
		n, err := purgeAll(ctx, hub, *filter, consent, newProgress(cmd))
		if err != nil && n == 0 {
			return err
		}
		return errors.Join(err, out.print(purged{receipt{Action: "purge"}, n}, "purged "+words.Count(n, "instance")+"\n"))
	})
	return cmd
}

func purgeAll(ctx context.Context, hub *taskhub.Hub, f admin.Filter, c *consent, p *progress) (int, error) {
	if len(f.States) == 0 {
		f.States = finalStates()
	}
	if f.Until.IsZero() { // Spare what is created while the question waits.
		f.Until = (*client.Hub)(hub).Store().In(time.Microsecond).Std()
	}
	total, err := admin.Count(ctx, hub, f)
	switch {
	case err != nil:
	case total == 0:
		err = checkName(ctx, hub, f.Name)
	default:
		err = c.ask(fmt.Sprintf("purge %s of hub %q (and any match that finishes meanwhile)", words.Count(total, "finished instance"), hub.Name()))
	}
	if err != nil || total == 0 && !c.yes { // With none, there may still be an earlier purge's blobs.
		return 0, err
	}
	defer p.clear()
	return admin.Purge(ctx, hub, f, admin.OnProgress(func(done int) { p.show("purging", done, max(done, total)) }))
}

func finalStates() (states []taskhub.State) {
	for _, s := range history.FinalStates() {
		states = append(states, taskhub.State(s))
	}
	return states
}
