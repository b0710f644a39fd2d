//go:build unix

package integration

import (
	"flag"
	"maps"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/leasehub/leasehub/logging"
)

var (
	faultCount = flag.Int("faults", 6, "how many process faults the random test injects")
	faultSeed  = flag.Uint64("seed", 1, "chooses their kinds, victims and pauses")
)

// chaosLease is short, since most faults wait for one to expire.
const chaosLease = 2 * time.Second

func TestLoadSurvivesRandomFaults(t *testing.T) {
	t.Parallel()
	survive(t, nil)
}

func TestLinkedLoadSurvivesRandomFaults(t *testing.T) {
	t.Parallel()
	other := newFleet(t, 1, defaultLease)
	stranger := other.spawn(spec{Name: "stranger", Listen: "127.0.0.1:" + other.freePort()})
	other.awaitBalance(stranger)

	survive(t, linkFaults(stranger.Listen))

	if n := other.instances(); n > 0 || len(stranger.events(effectBegan)) > 0 {
		t.Errorf("work reached another hub, which has %d instances", n)
	}
}

// survive runs a load through process faults. If there are link faults, the workers listen, and
// one of those begins before each process fault.
func survive(t *testing.T, ofLinks []linkFault) {
	t.Helper()
	linked := len(ofLinks) > 0
	l, proxy := loadedFleet(t, 6, 3, chaosLease, spec{relayed: linked})
	c := chaos{load: l, rng: rand.New(rand.NewPCG(*faultSeed, 0)), crew: slices.Clone(l.workers)}
	t.Logf("-faults %d -seed %d", *faultCount, *faultSeed)

	processFaults := []processFault{{"kill -9", c.crash}, {"freeze past expiry", c.freeze}, {"rolling restart", c.restartAll}}
	nextProcess, nextStorage := deal(c.rng, processFaults), deal(c.rng, storageFaults)
	ofProcesses, ofStorage := counts{}, counts{}
	nextLink, metLinks := deal(c.rng, ofLinks), counts{}
	for n := range *faultCount {
		c.pause(time.Second)
		awaitLinks := func() {}
		if linked {
			fault := nextLink()
			awaitLinks = c.impairLinks(fault)
			metLinks[fault.name]++
		}
		victim, fault := c.awaitVictim(), nextProcess()
		mended := make(chan struct{})
		if n%2 == 0 {
			close(mended)
		} else {
			weather := nextStorage()
			proxy.impair(weather.how, weather.which...)
			time.AfterFunc(c.upTo(chaosLease), func() {
				proxy.mend()
				close(mended)
			})
			ofStorage[weather.name]++
		}
		fault.strike(victim)
		ofProcesses[fault.name]++
		<-mended
		awaitLinks()
	}
	for _, p := range c.retired {
		p.awaitCleanExit()
	}
	l.awaitBalance(c.crew...)
	l.finish()

	_, decided := proxy.commits()
	wantFenced(t, decided)
	t.Logf("process faults: %v; %d processes in all", ofProcesses, len(l.workers))
	t.Logf("storage faults during them: %v; they met %d requests", ofStorage, proxy.hit(services...))
	t.Logf("link faults: %v; links went down %d times", metLinks, len(l.events(logging.LinkDown)))
	t.Logf("%d commits were in order of epoch", len(decided))
}

// deal returns the items in a random order, and then again in another, so that a short
// run has every kind.
func deal[T any](rng *rand.Rand, items []T) func() T {
	var left []int
	return func() T {
		if len(left) == 0 {
			left = rng.Perm(len(items))
		}
		item := items[left[0]]
		left = left[1:]
		return item
	}
}

type processFault struct {
	name   string
	strike func(victim int)
}

// chaos does harm to a crew of workers, and keeps it at full strength.
type chaos struct {
	*load
	rng  *rand.Rand
	crew []*process

	retired []*process // told to stop
}

func (c *chaos) upTo(d time.Duration) time.Duration { return time.Duration(c.rng.Int64N(int64(d))) }

func (c *chaos) pause(most time.Duration) { c.check(receive(c.Context(), time.After(c.upTo(most)))) }

// awaitVictim returns a worker that owns a partition and has just begun a step, so that
// no fault falls on one with nothing to lose.
func (c *chaos) awaitVictim() (victim int) {
	c.Helper()
	since, choices := time.Now().Add(-effectTime), c.rng.Perm(len(c.crew))
	c.await("a worker to be busy", func() bool {
		for _, victim = range choices {
			p := c.crew[victim]
			if began := p.events(effectBegan); len(began) > 0 && began[len(began)-1].Time.After(since) && len(p.held()) > 0 {
				return true
			}
		}
		return false
	})
	return victim
}

// impairLinks returns once a fault has met the links to one of the workers. It lasts up to 4 s
// more, so that a silent link is sometimes given up and sometimes not.
func (c *chaos) impairLinks(fault linkFault) (awaitMended func()) {
	c.Helper()
	r := c.crew[c.rng.IntN(len(c.crew))].relay
	before, mended := r.hits.Load(), make(chan struct{})
	r.impair(fault)
	c.await(fault.name+" to meet a link", func() bool { return r.hits.Load() > before })
	time.AfterFunc(c.upTo(4*time.Second), func() {
		r.mend()
		close(mended)
	})
	return func() { <-mended }
}

func (c *chaos) crash(victim int) {
	c.crew[victim].kill()
	c.crew[victim] = c.spawn(c.crew[victim].spec)
}

// freeze stops a worker until others have all of its partitions.
func (c *chaos) freeze(victim int) {
	c.Helper()
	p := c.crew[victim]
	p.signal(syscall.SIGSTOP)
	c.await(p.Name+" to be replaced", func() bool {
		held := p.held()
		for _, heir := range c.crew {
			for _, e := range heir.events(logging.LeaseAcquired) {
				maps.DeleteFunc(held, func(partition int, epoch int64) bool { return e.Partition == partition && e.Epoch > epoch })
			}
		}
		return len(held) == 0
	})
	c.pause(300 * time.Millisecond)
	p.signal(syscall.SIGCONT)
}

// restartAll replaces every worker gracefully, one after another, the busy one first. The
// last of their activities run on into the next fault.
func (c *chaos) restartAll(first int) {
	c.Helper()
	for n := range c.crew {
		i := (first + n) % len(c.crew)
		old := c.crew[i]
		old.awaitEvents(1, logging.WorkerStarted) // Or stopping it would fail its start.
		c.crew[i] = c.spawn(old.spec)
		old.tell(commandStop)
		c.await(old.Name+" to hand over", func() bool { return len(old.events(logging.WorkerStopping)) > 0 && len(old.held()) == 0 })
		c.retired = append(c.retired, old)
	}
}
