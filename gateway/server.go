package gateway

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"time"
)

// Limits on a client of the public listener. Willo itself gives up after 10 s.
const (
	maxConnections = 1024
	// net/http reads 4 KiB past this. Parsed, tiny headers take thirty times their size.
	maxHeaderBytes = 4 << 10
	headerTimeout  = 5 * time.Second
	readTimeout    = 10 * time.Second
	writeTimeout   = 30 * time.Second
	// idleTimeout outlasts the usual proxy's, so that we never close a connection as it is reused.
	idleTimeout = 130 * time.Second
)

// NewServer returns an HTTP server that bounds what a client can make it hold.
func NewServer(handler http.Handler, log *slog.Logger) *http.Server {
	connections := newRoom[net.Conn](maxConnections)
	return &http.Server{
		Handler:           handler,
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       readTimeout,
		WriteTimeout:      writeTimeout,
		IdleTimeout:       idleTimeout,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		// This runs in the accept loop, so while it waits, new connections wait in the kernel.
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			ctx, cancel := context.WithCancel(ctx)
			connections.enter(ctx, conn, func() {
				cancel()
				go conn.Close() // Closing a TLS connection writes to it.
			})
			return context.WithValue(ctx, seatKey{}, seat{connections, conn})
		},
		ConnState: func(conn net.Conn, state http.ConnState) {
			if state == http.StateClosed || state == http.StateHijacked {
				connections.leave(conn)
			}
		},
	}
}

type seatKey struct{}

// seat is a connection's place in its server.
type seat struct {
	room *room[net.Conn]
	conn net.Conn
}

// shielded runs fn, during which the request's connection does not make way for a new one.
func shielded(request *http.Request, fn func()) {
	if s, seated := request.Context().Value(seatKey{}).(seat); seated {
		s.room.shield(s.conn, 1)
		defer s.room.shield(s.conn, -1)
	}
	fn()
}
