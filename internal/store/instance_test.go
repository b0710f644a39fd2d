package store_test

import (
	"strconv"
	"testing"

	"github.com/leasehub/leasehub/internal/client"
	"github.com/leasehub/leasehub/internal/model"
	"github.com/leasehub/leasehub/internal/testing/azuresim"
	"github.com/leasehub/leasehub/internal/testing/hubtest"
)

func TestAHugeRowThatWritersKeepReplacingIsReadAndNotCalledDamaged(t *testing.T) {
	const id, lastWrite = "huge", 6
	hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
		ctx, writer, reader := w.Context(), (*client.Hub)(w.Hub).PartitionOf(id), (*client.Hub)(w.Open("reader")).PartitionOf(id)
		writes := 0
		write := func() {
			in, err := writer.Read(ctx, id)
			w.Check(err)
			writes++
			in.Run, in.Status = strconv.Itoa(writes), model.Payload{JSON: []byte(strconv.Quote(hubtest.Noise(1, 500_000)))}
			c, err := writer.Uploads().Save(ctx, in.Stored, &in.Record, nil, nil)
			w.Check(err)
			_, err = writer.Submit(ctx, c.Writes)
			if w.Check(err); c.Garbage != "" {
				w.Check(writer.Collect(ctx, c.Garbage))
			}
		}
		write()
		w.Sim.Link("reader").Intercept(func(r azuresim.Request) azuresim.Fault {
			if r.Op == azuresim.OpGetBlob && writes < lastWrite {
				write()
			}
			return azuresim.Pass
		})
		in, err := reader.Read(ctx, id)
		if w.Check(err); in.Run != strconv.Itoa(lastWrite) {
			w.Errorf("read the row of write %s", in.Run)
		}
	})
}
