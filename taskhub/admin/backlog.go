package admin

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/leasehub/leasehub/internal/history"
	"github.com/leasehub/leasehub/taskhub"
)

// BacklogOption is a setting of [BacklogHandler]. There are none yet.
type BacklogOption interface{ applyBacklog() }

// BacklogHandler serves how much work waits, for an autoscaler such as KEDA's
// metrics-api scaler:
//
//	{"backlog": 130, "oldestSeconds": 4.2, "inbox": 2}
//
// The backlog is the activities and jobs that wait for a slot, or are in or run from a
// pool's queue: of all pools, or of one with ?pool=NAME. The inbox is the envelopes
// that wait for the partitions' owners. Answers are up to 5 s old. The status is 503
// if storage cannot be read, so that a scaler keeps its last value. It is 404 for a pool
// that has no backlog and has never been served, which is most likely a slip.
func BacklogHandler(hub *taskhub.Hub, _ ...BacklogOption) http.Handler {
	h := &backlogHandler{hub: hub, latest: make(chan surveyed, 1)}
	h.latest <- surveyed{}
	return h
}

type backlogHandler struct {
	hub    *taskhub.Hub
	latest chan surveyed // whoever has taken it may renew it
}

type surveyed struct {
	*Overview
	at time.Time
}

type backlog struct {
	Backlog       int     `json:"backlog"`
	OldestSeconds float64 `json:"oldestSeconds"`
	Inbox         int     `json:"inbox"`
}

func (h *backlogHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	o, err := h.survey(r.Context())
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	want := r.URL.Query().Get("pool")
	if want != "" && !slices.ContainsFunc(o.Pools, func(p Pool) bool { return p.Name == want }) {
		http.Error(w, fmt.Sprintf("pool %q has no backlog, and no worker has ever served it: check the name", history.Clip(want, history.MaxName)), http.StatusNotFound)
		return
	}
	var b backlog
	for _, p := range o.Partitions {
		b.Inbox += p.Inbox
	}
	for _, p := range o.Pools {
		if want != "" && want != p.Name {
			continue
		}
		if b.Backlog += p.Backlog + p.Queued; !p.Oldest.IsZero() {
			b.OldestSeconds = max(b.OldestSeconds, o.Time.Sub(p.Oldest).Seconds())
		}
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	_ = json.NewEncoder(w).Encode(b) // The caller has gone.
}

func (h *backlogHandler) survey(ctx context.Context) (*Overview, error) {
	var s surveyed
	select {
	case s = <-h.latest:
		defer func() { h.latest <- s }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if s.Overview == nil || time.Since(s.at) > 5*time.Second {
		o, err := Survey(ctx, h.hub)
		if err != nil {
			return nil, err
		}
		s = surveyed{o, time.Now()}
	}
	return s.Overview, nil
}
