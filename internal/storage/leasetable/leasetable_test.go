package leasetable_test

import (
	"bytes"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leasehub/leasehub/internal/storage/azure"
	"github.com/leasehub/leasehub/internal/storage/leasetable"
	"github.com/leasehub/leasehub/internal/testing/azuresim"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func store(sim *azuresim.Sim, link string) *azure.Table {
	return must(azure.ConnectionString(sim.ConnectionString()).Connect(sim.Link(link).ClientOptions())).Table("leases")
}

// simulate gives a test the same table as two processes, "here" and "there", see it.
func simulate(t *testing.T, test func(t *testing.T, sim *azuresim.Sim, here, there *leasetable.Table)) {
	t.Helper()
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		sim := azuresim.New(azuresim.Config{Latency: 10 * time.Millisecond, EmptyPages: 0.3, ShortPages: 0.3})
		open := func(link string) *leasetable.Table {
			return must(leasetable.Open(t.Context(), store(sim, link), 2, leasetable.Options{}))
		}
		test(t, sim, open("here"), open("there"))
	})
}

func TestOpenUsesTheDefaultOnlyForANewTableThatItMayCreate(t *testing.T) {
	s := store(azuresim.New(azuresim.Config{}), "here")
	if _, err := leasetable.Open(t.Context(), s, 4, leasetable.Options{MustExist: true}); !errors.Is(err, leasetable.ErrNotFound) {
		t.Errorf("got %v", err)
	}
	for _, opts := range []leasetable.Options{{Default: 16}, {Default: 8}, {MustExist: true}} {
		if got := must(leasetable.Open(t.Context(), s, 0, opts)).Partitions(); got != 16 {
			t.Errorf("with %+v there are %d partitions", opts, got)
		}
	}
}

func TestALeaseRowIsWrittenOnlyIfUnchangedSinceItWasRead(t *testing.T) {
	simulate(t, func(t *testing.T, _ *azuresim.Sim, here, there *leasetable.Table) {
		want := leasetable.Row{
			Partition: 1, Leaving: true, Epoch: 1 << 60, Renewals: 7, Duration: time.Minute,
			Owner: leasetable.Worker{Name: "o'brien/ü", Token: "1", Role: leasetable.Standby},
			Next:  leasetable.Worker{Name: "b", Token: "2"},
		}
		for range 2 { // An insert, then a replacement.
			if err := here.Write(t.Context(), want); err != nil {
				t.Fatal(err)
			}
			if _, conflict := azure.Conflict(there.Write(t.Context(), want)); !conflict {
				t.Error("a stale write met no conflict")
			}
			got := must(there.Rows(t.Context()))[1]
			if want.ETag, want.Written = got.ETag, got.Written; got != want || got.Written.IsZero() {
				t.Errorf("got %+v, want %+v", got, want)
			}
		}
	})
}

func TestARingIsHeardHereAtOnceAndThereAtTheNextRead(t *testing.T) {
	simulate(t, func(t *testing.T, _ *azuresim.Sim, here, there *leasetable.Table) {
		const name = "pay/ment's #ü"
		near, _ := here.Bell(name).Listen()
		far, _ := there.Bell(name).Listen()
		other, _ := there.Bell("other").Listen()
		stopped, stop := there.Bell(name).Listen()
		stop()

		if err := here.Bell(name).Ring(t.Context()); err != nil || len(near) != 1 || len(far) != 0 {
			t.Fatalf("Ring returned %v, and was heard %d times here and %d there", err, len(near), len(far))
		}
		if must(there.Read(t.Context(), leasetable.Owner)); len(far) != 1 || len(other)+len(stopped) != 0 {
			t.Fatal("the read did not wake just that bell's listener")
		}
		<-far
		if must(there.Read(t.Context(), leasetable.Owner)); len(far) != 0 {
			t.Error("one ring was heard twice")
		}
	})
}

func TestRingsTouchTheRowOnceInHalfAQuietPeriod(t *testing.T) {
	simulate(t, func(t *testing.T, sim *azuresim.Sim, here, _ *leasetable.Table) {
		before := sim.Counts()
		var rings sync.WaitGroup
		for i := range 200 {
			rings.Go(func() {
				time.Sleep(time.Duration(i/10) * leasetable.QuietPeriod / 20)
				if err := here.PartitionBell(0).Ring(t.Context()); err != nil {
					t.Error(err)
				}
			})
		}
		if rings.Wait(); sim.Counts().Sub(before).Requests != 2 {
			t.Errorf("there were %d touches", sim.Counts().Sub(before).Requests)
		}
	})
}

func TestAFailedTouchDoesNotExcuseTheNext(t *testing.T) {
	simulate(t, func(t *testing.T, sim *azuresim.Sim, here, _ *leasetable.Table) {
		sim.Link("here").Intercept(func(azuresim.Request) azuresim.Fault { return azuresim.Status(403, "AuthenticationFailed") })
		if err := here.Bell("b").Ring(t.Context()); !errors.Is(err, azure.ErrDenied) {
			t.Errorf("got %v", err)
		}
		sim.Link("here").Intercept(nil)
		before := sim.Counts()
		if err := here.Bell("b").Ring(t.Context()); err != nil || sim.Counts().Sub(before).RowsWritten != 1 {
			t.Errorf("the second ring returned %v, or wrote nothing", err)
		}
	})
}

func TestAMemberGoesStaleAndIsLaterDeleted(t *testing.T) {
	simulate(t, func(t *testing.T, sim *azuresim.Sim, here, there *leasetable.Table) {
		dead := leasetable.Member{Worker: leasetable.Worker{Name: "dead ü", Token: "1"}, Started: time.Now(), Info: bytes.Repeat([]byte{0xff}, leasetable.MaxInfo)}
		live := leasetable.Member{Worker: leasetable.Worker{Name: "live", Token: "2", Role: leasetable.Observer}}
		must(there.Heartbeat(t.Context(), dead))
		got := must(here.Heartbeat(t.Context(), live))
		if len(got) != 2 || got[0].Worker != dead.Worker || !bytes.Equal(got[0].Info, dead.Info) || got[1].Worker != live.Worker {
			t.Fatalf("got %d members, or not as announced", len(got))
		}

		time.Sleep(62 * time.Second)
		if got := must(here.Members(t.Context())); len(got) != 0 {
			t.Errorf("%d members are live", len(got))
		}

		time.Sleep(10 * time.Minute)
		rows := len(sim.Rows("leases"))
		if must(here.Heartbeat(t.Context(), live)); len(sim.Rows("leases")) != rows-1 {
			t.Error("the dead worker's row was kept")
		}
	})
}

func TestALaterHeartbeatShowsASilenceThatTheDateHeaderDoesNot(t *testing.T) {
	simulate(t, func(t *testing.T, sim *azuresim.Sim, here, there *leasetable.Table) {
		sim.Link("here").SetClockOffset(-time.Hour)
		must(there.Heartbeat(t.Context(), leasetable.Member{Worker: leasetable.Worker{Name: "a", Token: "1"}}))
		time.Sleep(30 * time.Second)
		must(there.Heartbeat(t.Context(), leasetable.Member{Worker: leasetable.Worker{Name: "b", Token: "2"}}))
		if got := must(here.Members(t.Context())); got[0].Silence < 30*time.Second || got[1].Silence != 0 {
			t.Errorf("got %+v", got)
		}
	})
}

func TestAWrongDateHeaderDoesNotMakeAHeartbeatSweepTheLiving(t *testing.T) {
	simulate(t, func(t *testing.T, sim *azuresim.Sim, here, there *leasetable.Table) {
		sim.Link("here").SetClockOffset(time.Hour)
		must(there.Heartbeat(t.Context(), leasetable.Member{Worker: leasetable.Worker{Token: "1"}}))
		if got := must(here.Heartbeat(t.Context(), leasetable.Member{Worker: leasetable.Worker{Token: "2"}})); len(got) != 2 {
			t.Errorf("got %+v", got)
		}
	})
}
