package simulation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/leasehub/leasehub/taskhub"
	"github.com/leasehub/leasehub/taskhub/admin"
)

// releases are the versions of a workflow that each of three builds has.
var releases = [][]int{{0}, {0, 1}, {1}}

// rollout knows which release each worker runs.
type rollout struct {
	mu      sync.Mutex
	current int
	of      map[*node]int
}

func (r *rollout) install(n *node) []int {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.of[n] = r.current
	return releases[r.current]
}

// deploy stops the workers one at a time, until all have the next release.
func (r *rollout) deploy(t *trial) {
	r.mu.Lock()
	r.current++
	r.mu.Unlock()
	behind := func(n *node) bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		release, works := r.of[n]
		return works && release < r.current
	}
	for nodes := t.fleet.nodes(); slices.ContainsFunc(nodes, behind); nodes = t.fleet.nodes() {
		n := nodes[slices.IndexFunc(nodes, behind)]
		t.note("%s is replaced", n.name)
		n.stop()
		t.pause(5 * time.Second)
	}
}

// versions deploys a new version of a workflow beside the old, and then deletes that, while
// instances of both are under way.
func versions(t *trial) scenario {
	flow, end := taskhub.NewWorkflow[taskhub.None, int]("versioned"), taskhub.NewSignal[taskhub.None]("end")
	code := func(version int) taskhub.Handler {
		return flow.Handle(func(f *taskhub.Flow, _ taskhub.None) (int, error) {
			_, began := act.Call(f, fmt.Sprint(f.ID(), " begins on ", version))
			_, heard := end.Receive(f)
			_, ended := act.Call(f, fmt.Sprint(f.ID(), " ends on ", version))
			return version, errors.Join(began, heard, ended)
		}, taskhub.Version(version))
	}
	fleet := rollout{of: map[*node]int{}}
	local := func(n *node) (handlers []taskhub.Handler) {
		for _, version := range fleet.install(n) {
			handlers = append(handlers, code(version))
		}
		return handlers
	}
	deeds := func(id string) []deed { return t.ledger.where(func(d deed) bool { return d.ID == id }) }
	open := func(id string) *handle[int] {
		run := start(t, flow, id, taskhub.None{})
		t.until(id+" begins", func() bool { return len(deeds(id)) > 0 })
		return run
	}
	finish := func(run *handle[int], allowed ...int) {
		t.must("end "+run.id, func(ctx context.Context, hub *taskhub.Hub) error { return end.Send(ctx, hub, run.id, taskhub.None{}) }, taskhub.ErrFinished)
		version := run.result()
		other := func(d deed) bool { return !strings.HasSuffix(d.input, fmt.Sprint(version)) }
		if !slices.Contains(allowed, version) || slices.ContainsFunc(deeds(run.id), other) {
			t.violate(oneVersion, "%s ended on version %d, of %d, after %s", run.id, version, allowed, deeds(run.id)[0])
		}
	}
	listed := func(number int) (found admin.Version) {
		_ = t.ask("list the versions", func(ctx context.Context, hub *taskhub.Hub) error { // While no worker is up, there may be none.
			all, err := admin.Versions(ctx, hub, flow.Name())
			if i := slices.IndexFunc(all, func(v admin.Version) bool { return v.Number == number }); i >= 0 {
				found = all[i]
			}
			return err
		})
		return found
	}
	play := func() {
		before, during := open("versioned before"), make([]*handle[int], t.some(3))
		together(func() { fleet.deploy(t) }, func() {
			times(len(during), func(i int) {
				t.pause(8 * time.Second)
				during[i] = open(fmt.Sprint("versioned during ", i))
			})
		})
		t.awaitCalm() // Until then, an old worker's heartbeat may yet land.
		t.until("version 1 is current", func() bool { return listed(1).Current })
		after := open("versioned after")
		if old := listed(0); old.Deletable {
			t.violate(oneVersion, "version 0 is %+v, though an instance needs it", old)
		}
		finish(before, 0)
		times(len(during), func(i int) { finish(during[i], 0, 1) })
		t.until("version 0 can be deleted", func() bool { return listed(0).Deletable })
		fleet.deploy(t)
		finish(after, 1)
	}
	return scenario{local: local, play: play}
}
