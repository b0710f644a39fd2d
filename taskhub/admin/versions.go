package admin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/leasehub/leasehub/internal/client"
	"github.com/leasehub/leasehub/internal/model"
	"github.com/leasehub/leasehub/internal/storage/azure"
	"github.com/leasehub/leasehub/internal/storage/leasetable"
	"github.com/leasehub/leasehub/internal/store"
	"github.com/leasehub/leasehub/taskhub"
)

// Version describes one version of a workflow's code (see [taskhub.Version]), and what still needs it.
type Version struct {
	_ [0]func() // No == and no unkeyed literals, so that any field can be added.

	Number  int      `json:"number"`
	Workers []string `json:"workers,omitempty"` // the running ones that have it
	Current bool     `json:"current"`           // new instances take it

	Unfinished int `json:"unfinished"` // instances that need it
	Failed     int `json:"failed"`     // instances that would need it if they were retried
	// Deletable means that no unfinished instance needs it, and new ones take a higher version. A worker
	// that has only this version keeps it false for a minute after it is killed, since it may be only slow.
	Deletable bool `json:"deletable"`
}

// Versions returns the versions of a workflow that a worker has or an instance needs, lowest first. If
// there are none, the error is [taskhub.ErrNotFound]. It makes one request to storage for each thousand
// unfinished or failed instances. If workers have several versions, it first waits until no worker that
// is stopping or unresponsive owns a partition, since such a worker may still begin instances. After
// 30 s, it returns an error that names the worker.
func Versions(ctx context.Context, hub *taskhub.Hub, workflow string, _ ...ReadOption) ([]Version, error) {
	all, err := versions(ctx, hub, workflow)
	if err != nil {
		return nil, fmt.Errorf("list the versions of %q: %w", model.Clip(workflow, model.MaxName), err)
	}
	return all, nil
}

func versions(ctx context.Context, hub *taskhub.Hub, workflow string) ([]Version, error) {
	if err := cmp.Or((*client.Hub)(hub).Check(), model.CheckName("name", workflow)); err != nil {
		return nil, err
	}
	// The workers come first. Once they all take a version, only a turn that is under way can begin on a lower one.
	listed, err := settledWorkers(ctx, (*client.Hub)(hub), workflow)
	if err != nil {
		return nil, err
	}
	fleet := listed.Punctual()
	byNumber := map[int]*Version{}
	of := func(n int) *Version {
		byNumber[n] = cmp.Or(byNumber[n], &Version{Number: n})
		return byNumber[n]
	}
	for _, w := range fleet {
		for _, n := range w.Offer.VersionsOf(workflow) {
			of(n).Workers = append(of(n).Workers, w.Name)
		}
	}
	current := -1
	if len(byNumber) > 0 {
		current = fleet.Choose(workflow, fleet.VersionsOf(workflow))
	}
	instances, err := versioned(ctx, hub, workflow)
	for _, l := range instances {
		if l.State == model.StateFailed {
			of(l.Version).Failed++
		} else {
			of(l.Version).Unfinished++
		}
	}
	if err == nil && len(byNumber) == 0 {
		err = fmt.Errorf("%w: no running worker has that workflow, and no instance needs it", taskhub.ErrNotFound)
	}
	var all []Version
	lowest := listed.Lowest(workflow, current) // An overdue worker may yet come back.
	for _, n := range slices.Sorted(maps.Keys(byNumber)) {
		v := *byNumber[n]
		v.Current, v.Deletable = n == current, n < lowest && v.Unfinished == 0
		all = append(all, v)
	}
	return all, err
}

// settleLimit is time enough for a handover, or for a lease of the default length to expire.
const settleLimit = 30 * time.Second

// settledWorkers lists the workers, and returns once every owner chooses the workflow's version by that
// list. A stopping worker leaves the list before it gives up its partitions, and the others keep a
// reading of it for a moment.
func settledWorkers(ctx context.Context, hub *client.Hub, workflow string) (client.Fleet, error) {
	for began := time.Now(); ; {
		listed, err := hub.Workers(ctx)
		fleet := client.Fleet(listed).Punctual()
		if err != nil || len(fleet.VersionsOf(workflow)) < 2 {
			return listed, err
		}
		leases, err := hub.Leases().Rows(ctx)
		if err == nil {
			err = azure.Sleep(ctx, client.FleetFresh)
		}
		i := slices.IndexFunc(leases, func(l leasetable.Row) bool {
			return l.Owner.Exists() && !slices.ContainsFunc(fleet, func(w client.Worker) bool { return w.Token == l.Owner.Token })
		})
		switch {
		case err != nil || i < 0:
			return listed, err
		case time.Since(began) > settleLimit:
			return nil, fmt.Errorf("worker %q is stopping or unresponsive, and still owns partition %d: try again later", leases[i].Owner.Name, leases[i].Partition)
		}
	}
}

// versioned returns the instances that may need their version, by run. One that no owner has seen
// counts under version 0. It looks twice, since one look can miss an instance that changes its state.
func versioned(ctx context.Context, hub *taskhub.Hub, workflow string) (map[string]store.Listing, error) {
	var mu sync.Mutex
	found := map[string]store.Listing{}
	filter := Filter{Name: workflow, States: []taskhub.State{taskhub.Scheduled, taskhub.Running, taskhub.Suspended, taskhub.Blocked, taskhub.Failed}}
	look := func() error {
		return scan(ctx, hub, filter, func(ctx context.Context, _ *matcher, p *client.Partition, f store.Filter) error {
			for l, err := range p.Listings(ctx, f, 0) {
				if err != nil {
					return err
				}
				mu.Lock()
				if l.Kind == model.KindWorkflow && !l.Unbegun {
					found[l.Run] = l
				}
				mu.Unlock()
			}
			return nil
		})
	}
	return found, cmp.Or(look(), look())
}
