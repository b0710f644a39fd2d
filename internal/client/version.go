package client

import (
	"context"
	"slices"
	"time"

	"github.com/leasehub/leasehub/internal/storage/leasetable"
	"github.com/leasehub/leasehub/internal/store"
)

// VersionsOf returns the versions of a workflow that the worker has, lowest first.
func (o Offer) VersionsOf(workflow string) []int {
	if versions := o.Versions[workflow]; versions != nil || !slices.Contains(o.Workflows, workflow) {
		return versions
	}
	return []int{0}
}

// FleetFresh is how old a reading of the workers may be, when it decides which code an instance gets.
const FleetFresh = 250 * time.Millisecond

// Fleet is the workers whose code counts when a version is chosen.
type Fleet []Worker

// Fleet returns the punctual workers, as they were up to maxAge ago.
func (h *Hub) Fleet(ctx context.Context, maxAge time.Duration) (Fleet, error) {
	return h.fleet.Within(ctx, maxAge, func(ctx context.Context) ([]Worker, error) {
		workers, err := h.Workers(ctx)
		return Fleet(workers).Punctual(), err
	})
}

// Punctual leaves out the workers whose heartbeat is overdue, or one that was killed would hold up a
// deploy for a minute. It goes by the service's clock alone, so that all processes agree.
func (f Fleet) Punctual() Fleet {
	const overdue = leasetable.HeartbeatInterval + 4*time.Second
	return slices.DeleteFunc(slices.Clone(f), func(w Worker) bool { return w.Silence > overdue })
}

// VersionsOf returns the versions of a workflow that any of the workers has, lowest first.
func (f Fleet) VersionsOf(workflow string) (versions []int) {
	for _, w := range f {
		versions = append(versions, w.Offer.VersionsOf(workflow)...)
	}
	slices.Sort(versions)
	return slices.Compact(versions)
}

// Choose returns the highest of a workflow's versions that every owner has. Owners that lack the
// workflow altogether have no say. If they share none, it is the highest.
func (f Fleet) Choose(workflow string, among []int) int {
	for _, v := range slices.Backward(among) {
		if !slices.ContainsFunc(f, func(w Worker) bool { return w.Offer.rulesOut(workflow, v) }) {
			return v
		}
	}
	return among[len(among)-1]
}

// Lowest returns the lowest version that any of the workers would choose, which is at most limit.
func (f Fleet) Lowest(workflow string, limit int) int {
	for _, w := range f {
		if has := w.Offer.VersionsOf(workflow); len(has) > 0 {
			limit = min(limit, f.Choose(workflow, has))
		}
	}
	return limit
}

func (o Offer) rulesOut(workflow string, version int) bool {
	if o.isOld() { // Whatever it runs, it keeps the hub in a format that has no versions.
		return version != 0
	}
	has := o.VersionsOf(workflow)
	return len(has) > 0 && !slices.Contains(has, version)
}

func (o Offer) isOld() bool { return o.Process != "" && o.Format < store.Format }
