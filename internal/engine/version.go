package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/leasehub/leasehub/internal/client"
	"github.com/leasehub/leasehub/internal/engine/turn"
	"github.com/leasehub/leasehub/internal/handler"
	"github.com/leasehub/leasehub/internal/model"
	"github.com/leasehub/leasehub/internal/replay"
)

// lackError means that this owner lacks some code that another has, as in a rolling deploy.
type lackError struct{ worker, code string }

func (e *lackError) Error() string {
	return fmt.Sprintf("it waits for the deploy to reach worker %q, which has no handler for %s yet", e.worker, e.code)
}

// workflowCode returns the code of the instance's version, which it first chooses if that is still open.
func (u *update) workflowCode(ctx context.Context) (replay.Func, error) {
	e, name, choosing := u.e, u.Workflow(), u.ChoosesVersion()
	versions := e.Workflows[name]
	if choosing && len(versions) > 0 {
		version, err := e.chooseVersion(ctx, name, versions)
		if err != nil {
			return nil, err
		}
		u.Version = version
	}
	if code := versions[u.Version]; code != nil {
		return code, nil
	}
	code := fmt.Sprintf("workflow %q", name)
	if !choosing && (u.Version != 0 || len(versions) > 0) {
		code = fmt.Sprintf("version %d of %s", u.Version, code)
	}
	return nil, e.lacks(ctx, u.Name, code, func(o client.Offer) bool {
		has := o.VersionsOf(name)
		return choosing && len(has) > 0 || slices.Contains(has, u.Version)
	})
}

func (e *engine) chooseVersion(ctx context.Context, name string, versions handler.Versions) (version int, err error) {
	var fleet client.Fleet
	if len(versions) > 1 {
		if fleet, err = e.Hub.Fleet(ctx, client.FleetFresh); err != nil {
			return 0, err
		}
	}
	if version = fleet.Choose(name, versions.Numbers()); version != 0 {
		err = e.Hub.RaiseFormat(ctx)
	}
	return version, err
}

// lacks returns why an instance cannot take a turn here. It is blocked only if no worker has its code.
func (e *engine) lacks(ctx context.Context, name, code string, has func(client.Offer) bool) error {
	if e.standby() {
		e.Pools.WarnMissing(model.Route{Name: name})
		return turn.ErrPostponed
	}
	fleet, err := e.Hub.Fleet(ctx, client.FleetFresh)
	switch {
	case err != nil:
		return err
	case slices.ContainsFunc(fleet, func(w client.Worker) bool { return has(w.Offer) }):
		return &lackError{e.Worker, code}
	}
	return &turn.CodeError{Err: fmt.Errorf("worker %q has no handler for %s: register it on every worker that owns partitions", e.Worker, code)}
}

// standby reports whether the worker owns partitions only until one with code of their own comes.
func (e *engine) standby() bool { return len(e.Workflows)+len(e.Operations) == 0 }
