package main

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/leasehub/leasehub/internal/testing/hubtest"
	"github.com/leasehub/leasehub/taskhub"
	"github.com/leasehub/leasehub/worker"
)

func TestStrangersSeeNothingViewersLookAndOperatorsAct(t *testing.T) {
	hubtest.Simulate(t, hubtest.Calm, func(w *hubtest.World) {
		w.Worker("a", worker.Config{}, Refund.Handle(refund))
		run := hubtest.Start(w, Refund, 40, taskhub.ID("refund-1"))
		// The dashboard asks first if the code is not yet known to read a signal.
		w.UntilStatus(run.ID(), "waits for its signal", func(s *taskhub.Status) bool { return len(s.Signals) > 0 })
		site := routes(w.Hub, passwords{"viewer": "one", "operator": "two"})

		for _, c := range []struct {
			method, user, password string
			want                   int
		}{
			{http.MethodGet, "", "", http.StatusUnauthorized},
			{http.MethodGet, "operator", "one", http.StatusUnauthorized},
			{http.MethodGet, "viewer", "one", http.StatusOK},
			{http.MethodPost, "viewer", "one", http.StatusForbidden},
			{http.MethodPost, "operator", "two", http.StatusSeeOther},
		} {
			r := httptest.NewRequestWithContext(w.Context(), c.method, "/ops/?view=instance&id=refund-1&action=signal", strings.NewReader("name=approved&value=true"))
			r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
			r.SetBasicAuth(c.user, c.password)
			reply := httptest.NewRecorder()
			if site.ServeHTTP(reply, r); reply.Code != c.want {
				w.Errorf("%s as %q gave %d, want %d", c.method, c.user, reply.Code, c.want)
			}
		}
		hubtest.Want(w, run, "refunded 40")
	})
}
