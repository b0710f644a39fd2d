package client

import (
	"context"
	"encoding/json"

	"github.com/leasehub/leasehub/internal/history"
	"github.com/leasehub/leasehub/internal/leasetable"
)

// Offer is what a worker says of itself in its heartbeat.
type Offer struct {
	Token      string          `json:"token"`
	Workflows  []string        `json:"workflows,omitempty"`
	Activities []history.Route `json:"activities,omitempty"`
	Codec      bool            `json:"codec,omitempty"` // it has one
}

// Worker is a live worker of the hub.
type Worker struct {
	leasetable.Member
	Offer Offer
}

// Workers lists the live workers. One that was killed stays for up to a minute.
func (h *Hub) Workers(ctx context.Context) ([]Worker, error) {
	members, err := h.leases.Members(ctx)
	workers := make([]Worker, len(members))
	for i, m := range members {
		workers[i].Member = m
		_ = json.Unmarshal(m.Info, &workers[i].Offer) // A stranger offers nothing.
	}
	return workers, err
}
