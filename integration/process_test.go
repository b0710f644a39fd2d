package integration

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"
)

// event is one line of a worker's log.
type event struct {
	Time      time.Time
	Msg       string
	Partition int
	Epoch     int64
	Instance  string
	Key       string    // of a step, the same on every attempt
	Sent      time.Time // of a ping

	Subject, Prior, Receipt string // of an effect
	footprint

	by   *process
	line string
}

// process is a worker process.
type process struct {
	spec
	fleet *fleet
	cmd   *exec.Cmd
	stdin io.Writer
	relay *relay // if it is relayed

	exited chan struct{} // closed once its whole log is in
	err    error         // set before that

	mu  sync.Mutex
	log []event
}

// spawn starts a worker, which is killed when the test ends. The fleet fills in
// what s leaves open.
func (f *fleet) spawn(s spec) *process {
	f.Helper()
	s.Hub, s.Storage, s.LeaseDuration = f.hub.Name(), cmp.Or(s.Storage, f.storage), cmp.Or(s.LeaseDuration, f.lease)
	var front *relay
	stopRelay := func() {}
	if s.relayed {
		front, stopRelay = f.newRelay()
		s.Listen, s.Advertise = front.target, front.listener.Addr().String()
	}
	encoded, err := json.Marshal(s)
	f.check(err)

	p := &process{spec: s, fleet: f, relay: front, cmd: exec.CommandContext(f.Context(), cmp.Or(s.program, os.Args[0])), exited: make(chan struct{})}
	p.cmd.Env = slices.Concat(os.Environ(), s.env, []string{envSpec + "=" + string(encoded)})
	var stderr strings.Builder
	p.cmd.Stderr = &stderr
	p.stdin, err = p.cmd.StdinPipe()
	f.check(err)
	stdout, err := p.cmd.StdoutPipe()
	f.check(err)
	f.check(p.cmd.Start())
	f.workers = append(f.workers, p)

	go func() {
		defer close(p.exited)
		defer stopRelay()
		p.read(stdout)
		if p.err = p.cmd.Wait(); stderr.Len() > 0 { // An error, a panic or a data race.
			f.Errorf("%s said: %s", p.Name, &stderr)
		}
	}()
	f.Cleanup(func() { <-p.exited })
	return p
}

func (p *process) read(stdout io.Reader) {
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		e := event{by: p, line: lines.Text()}
		if json.Unmarshal(lines.Bytes(), &e) != nil {
			continue // A kill can cut the last line short.
		}
		p.mu.Lock()
		p.log = append(p.log, e)
		p.mu.Unlock()
	}
}

// events returns what the process has logged under any of the messages, or all of it.
func (p *process) events(messages ...string) []event {
	p.mu.Lock()
	defer p.mu.Unlock()
	var found []event
	for _, e := range p.log {
		if len(messages) == 0 || slices.Contains(messages, e.Msg) {
			found = append(found, e)
		}
	}
	return found
}

func (p *process) alive() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

func (p *process) tell(command string) {
	p.fleet.Helper()
	_, err := fmt.Fprintln(p.stdin, command)
	p.fleet.check(err)
}

// kill sends SIGKILL, and waits for the end.
func (p *process) kill() {
	p.fleet.Helper()
	p.signal(os.Kill)
	<-p.exited
}

// signal fails with the cause if the worker has already exited.
func (p *process) signal(s os.Signal) {
	p.fleet.Helper()
	err := p.cmd.Process.Signal(s)
	if errors.Is(err, os.ErrProcessDone) {
		<-p.exited
		p.fleet.Fatalf("%s ended by itself: %v", p.Name, p.cmd.ProcessState)
	}
	p.fleet.check(err)
}

// awaitCleanExit fails unless the worker's Run returns nil.
func (p *process) awaitCleanExit() {
	p.fleet.Helper()
	p.fleet.await(p.Name+" to exit", func() bool { return !p.alive() })
	p.fleet.check(p.err)
}

// awaitEvents waits until the process has logged a message n times.
func (p *process) awaitEvents(n int, message string) {
	p.fleet.Helper()
	p.fleet.await(fmt.Sprintf("%s to log %q %d times", p.Name, message, n), func() bool { return len(p.events(message)) >= n })
}
