package integration

import (
	"fmt"
	"testing"
	"time"

	"github.com/leasehub/leasehub/internal/testing/hubtest"
)

// loadedFleet is workers and a load, all behind a proxy and in full swing.
func loadedFleet(t *testing.T, partitions, workers int, lease time.Duration, s spec) (*load, *proxy) {
	t.Helper()
	f := newFleet(t, partitions, lease)
	proxy := newProxy(f)
	s.Storage, s.ShutdownTimeout = proxy.storage, patience
	f.awaitBalance(f.spawnAll(workers, s)...)
	l := f.startLoad(proxy.storage)
	l.awaitRound()
	return l, proxy
}

// suffer applies a fault for at least d, and until it has met requests to each of its services.
func (f *fleet) suffer(p *proxy, fault storageFault, d time.Duration) {
	f.Helper()
	before := map[service]int{}
	for _, s := range fault.which {
		before[s] = p.hit(s)
	}
	p.impair(fault.how, fault.which...)
	defer p.mend()
	f.check(receive(f.Context(), time.After(d)))
	for _, s := range fault.which {
		f.await(fmt.Sprintf("%s to meet a request to the %s service", fault.name, s), func() bool { return p.hit(s) > before[s] })
	}
}

// A minute outlasts every lease, every client's retries and every hidden message.
func TestWorkersOutliveAMinuteWithoutStorageAndLoseNothing(t *testing.T) {
	hubtest.Large(t)
	l, proxy := loadedFleet(t, 4, 2, shortLease, spec{})

	// Customers keep coming at first. More would only make the recovery longer.
	defer time.AfterFunc(20*time.Second, l.stop).Stop()
	proxy.impair(down, services...)
	over := time.After(time.Minute)
	t.Parallel() // Only now, so that the minute has begun before the other tests crowd the machine.
	l.check(receive(t.Context(), over))
	t.Logf("%d requests met the outage", proxy.hit(services...))

	for _, p := range l.workers {
		l.await(p.Name+" to give up its leases", func() bool { return len(p.held()) == 0 })
	}
	proxy.mend()
	l.awaitBalance(l.workers...)
	l.finish()
	_, decided := proxy.commits()
	wantFenced(t, decided)
}

func TestLoadRidesOutEachFaultOfStorage(t *testing.T) {
	t.Parallel()
	l, proxy := loadedFleet(t, 4, 2, shortLease, spec{})
	for _, fault := range storageFaults {
		l.suffer(proxy, fault, shortLease+time.Second)
		l.awaitRound()
	}
	l.finish()
	_, decided := proxy.commits()
	wantFenced(t, decided)
}
