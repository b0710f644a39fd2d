package taskhubtest_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/leasehub/leasehub/taskhub"
	"github.com/leasehub/leasehub/taskhub/taskhubtest"
)

// obeys does what each note says, but never ends with one unread.
func obeys(heard *[]string) code {
	return func(f *taskhub.Flow) (string, error) {
		f.OnFailure(func(f *taskhub.Flow) error { return f.Sleep(time.Minute) })
		for {
			text, err := note.Receive(f)
			if err != nil {
				return "", err
			}
			taskhub.SideEffect(f, func() bool {
				*heard = append(*heard, text)
				return true
			})
			switch order, _, _ := strings.Cut(text, " "); {
			case order == "continue":
				return "", flow.ContinueAsNew(f, 0)
			case order == "sleep":
				err = f.Sleep(time.Minute)
			case order == "forget":
				work.Go(f, time.Minute)
			case note.Next(f).Ready(f):
			case order == "fail":
				return "", errBoom
			default:
				return "", nil
			}
			if err != nil {
				return "", err
			}
		}
	}
}

// play makes moves on the instance "one". A move that is no control is sent as a note. Those
// before owed may be dropped, since a cancellation or a termination followed them.
func (r *rig) play(moves []string) (sent []string, owed int) {
	run := taskhubtest.Start(r.Kit, flow, 0, taskhub.ID("one"))
	controls := map[string]func(){
		"suspend":   func() { run.Suspend() },
		"resume":    func() { run.Resume() },
		"cancel":    func() { run.Cancel(); owed = len(sent) },
		"terminate": func() { run.Terminate(); owed = len(sent) },
	}
	for i, move := range append(moves, "settle", "resume") {
		switch {
		case move == "settle":
			r.Settle()
		case move == "wait":
			r.Advance(time.Minute)
		case controls[move] == nil:
			sent = append(sent, move+" "+strconv.Itoa(i))
			taskhubtest.Start(r.Kit, flow, 0, taskhub.ID("one"), note.With(sent[len(sent)-1]))
		case !run.State().Final():
			controls[move]()
		}
	}
	r.Advance(day)
	return sent, owed
}

func TestSignalsWithAStartAreHeardOnceInOrderWhateverTheRunIsDoing(t *testing.T) {
	moves := rapid.SliceOfN(rapid.SampledFrom([]string{
		"settle", "wait", "cancel", "continue", "return", "fail", "forget", "sleep", "terminate", "suspend", "resume",
	}), 1, 16)
	for range 30 { // A check has only a hundred cases.
		rapid.Check(t, func(t *rapid.T) {
			moves, opts := moves.Draw(t, "moves"), []taskhubtest.Option{}
			if rapid.Bool().Draw(t, "kept") {
				opts = append(opts, taskhubtest.NoReplay())
			}
			failure := failureOf(func(r *rig) {
				var heard []string
				r.Register(handle(flow, obeys(&heard)))
				sent, owed := r.play(moves)
				want := slices.DeleteFunc(slices.Clone(sent[:owed]), func(text string) bool { return !slices.Contains(heard, text) })
				if want = append(want, sent[owed:]...); !slices.Equal(heard, want) {
					r.t.Errorf("heard %q, want %q", heard, want)
				}
			}, opts...)
			if failure != "" {
				t.Fatal(failure)
			}
		})
	}
}
