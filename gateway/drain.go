package gateway

import (
	"context"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// idleLinger is how long, once stopping, an idle connection may still bring
	// a request. Closing one just as its client reuses it loses that request.
	idleLinger = time.Second
	// lastCall bounds the wait for open connections after the listener closes.
	// New ones queue for the next process meanwhile, and Willo gives up after 10 s.
	lastCall  = 5 * time.Second
	drainPoll = 5 * time.Millisecond
)

// Serve runs a server from NewServer, and stops it without dropping a request,
// which http.Server.Shutdown does to any that it has not begun to read.
//
// Once ctx ends, each answer closes its connection. The listener stays open
// until finished is closed too, so that a restart is deaf for the shortest time.
func Serve(ctx context.Context, server *http.Server, listener net.Listener, finished <-chan struct{}) error {
	return newDrainer(server, idleLinger).serve(ctx, listener, finished)
}

type drainer struct {
	server   *http.Server
	linger   time.Duration
	stopping atomic.Bool

	mu sync.Mutex
	// open has when each connection fell idle; zero for one that is not idle.
	open map[net.Conn]time.Time
}

func newDrainer(server *http.Server, linger time.Duration) *drainer {
	d := &drainer{server: server, linger: linger, open: map[net.Conn]time.Time{}}
	handler, observe := server.Handler, server.ConnState
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		d.track(conn, state)
		observe(conn, state)
	}
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if d.stopping.Load() {
			w.Header().Set("Connection", "close")
		}
		handler.ServeHTTP(w, r)
	})
	return d
}

func (d *drainer) track(conn net.Conn, state http.ConnState) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch state {
	case http.StateIdle:
		d.open[conn] = time.Now()
	case http.StateNew, http.StateActive:
		d.open[conn] = time.Time{}
	default:
		delete(d.open, conn)
	}
}

func (d *drainer) serve(ctx context.Context, listener net.Listener, finished <-chan struct{}) error {
	// It ends the connections that outstay lastCall.
	defer d.server.Close()
	accepting := make(chan error, 1)
	go func() { accepting <- d.server.Serve(listener) }()
	select {
	case err := <-accepting:
		return err
	case <-ctx.Done():
	}
	d.stopping.Store(true)
	began := time.Now()
	// An answer that was on its way can leave its connection idle at any point of the wait.
	for idle, _ := d.closeIdle(began); idle > 0 || finished != nil; idle, _ = d.closeIdle(began) {
		select {
		case <-finished:
			finished = nil
		case <-time.After(drainPoll):
		}
	}
	if err := listener.Close(); err != nil {
		return err
	}
	// Only now is every accepted connection tracked.
	<-accepting
	for giveUp := time.Now().Add(lastCall); time.Now().Before(giveUp); time.Sleep(drainPoll) {
		if _, open := d.closeIdle(began); open == 0 {
			break
		}
	}
	return nil
}

// closeIdle closes the connections that have lingered, and counts the rest.
func (d *drainer) closeIdle(began time.Time) (idle, open int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for conn, since := range d.open {
		switch {
		case since.IsZero():
		case min(time.Since(since), time.Since(began)) < d.linger:
			idle++
		default:
			// The server's own goroutine closes it, so a TLS goodbye cannot block here.
			_ = conn.SetReadDeadline(time.Now())
		}
	}
	return idle, len(d.open)
}
