//go:build unix

package integration

import (
	"maps"
	"slices"
	"syscall"
	"testing"

	"github.com/leasehub/leasehub/logging"
)

// The worker is frozen at the worst moment: it has checked its leases, and a commit
// to each partition has left it. So only the fence can stop them.
func TestWorkerFrozenPastExpiryCommitsNothingAndRejoins(t *testing.T) {
	t.Parallel()
	const partitions, n = 4, 12
	f := newFleet(t, partitions, shortLease)
	proxy := newProxy(f)
	sleeper := f.spawn(spec{Name: "sleeper", Storage: proxy.storage})
	f.awaitBalance(sleeper)
	runs := startAll(f, chain, n, task{Steps: 1, Held: true})
	sleeper.awaitEvents(n, stepBegan)

	proxy.hold("sleeper")
	sleeper.tell(commandRelease)
	f.await("a commit to each partition to be on its way", func() bool {
		held, _ := proxy.commits()
		return len(latestEpochs(held)) == partitions
	})
	sleeper.signal(syscall.SIGSTOP)

	heir := f.spawn(spec{Name: "heir", Storage: proxy.storage})
	heir.tell(commandRelease)
	f.wantDone(runs, 1)
	_, decided := proxy.commits()
	fences := latestEpochs(decided)

	proxy.letGo()
	sleeper.signal(syscall.SIGCONT)
	sleeper.awaitEvents(partitions, logging.LeaseLost)
	f.awaitBalance(sleeper, heir)
	f.wantDone(startAll(f, chain, n, task{Steps: 1}), 1)
	f.await("the late commits to be decided, and the sleeper to commit at a new epoch", func() bool {
		held, decided := proxy.commits()
		rejoined := slices.ContainsFunc(decided, func(c commit) bool {
			return c.applied && c.head.Owner == "sleeper" && c.head.Epoch > fences[c.partition]
		})
		return rejoined && len(slices.DeleteFunc(decided, func(c commit) bool { return !c.late })) == len(held)
	})

	_, decided = proxy.commits()
	wantFenced(t, decided)
	for i, run := range runs {
		runs[i] = chain.Attach(f.hub, run.ID()) // A fresh handle reads what is stored now.
	}
	if by := f.wantDone(runs, 1); !maps.Equal(by, map[string]int{"heir": n}) {
		t.Errorf("the results came from %v, want the heir alone", by)
	}
}

// latestEpochs returns the highest epoch among the commits to each partition.
func latestEpochs(commits []commit) map[string]int64 {
	epochs := map[string]int64{}
	for _, c := range commits {
		epochs[c.partition] = max(epochs[c.partition], c.head.Epoch)
	}
	return epochs
}
