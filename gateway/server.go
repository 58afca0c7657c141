package gateway

import (
	"log/slog"
	"net/http"
	"time"
)

// Limits on a client of the public listener. Willo itself gives up after 10 s.
const (
	maxHeaderBytes = 16 << 10
	headerTimeout  = 5 * time.Second
	readTimeout    = 10 * time.Second
	writeTimeout   = 30 * time.Second
	// idleTimeout outlasts the usual proxy's, so that we never close a connection as it is reused.
	idleTimeout = 130 * time.Second
)

// NewServer returns an HTTP server that bounds what a client can make it hold.
func NewServer(handler http.Handler, log *slog.Logger) *http.Server {
	return &http.Server{
		Handler:           handler,
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       readTimeout,
		WriteTimeout:      writeTimeout,
		IdleTimeout:       idleTimeout,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
}
