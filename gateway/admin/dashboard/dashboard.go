// Package dashboard is the admin listener's web pages. They are rendered on the
// server, run no script, and load nothing from elsewhere.
package dashboard

import (
	"embed"
	"log/slog"
	"net/http"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/operate"
)

//go:embed templates static
var files embed.FS

const (
	contentPolicy = "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	maxForm       = 16 << 10
)

type dashboard struct {
	service  *operate.Service
	sessions *sessions
	log      *slog.Logger
}

// New returns the pages. token is asked on each request: changing it signs everyone out.
func New(service *operate.Service, token func() config.Secret, log *slog.Logger) http.Handler {
	d := &dashboard{service: service, sessions: &sessions{token: token}, log: log}
	mux := http.NewServeMux()
	mux.Handle("GET /static/{file}", http.FileServerFS(files))
	mux.HandleFunc("GET /sign-in", d.showSignIn)
	mux.HandleFunc("POST /sign-in", d.signIn)
	mux.Handle("GET /{$}", d.page(d.overview))
	mux.Handle("GET /events", d.page(d.events))
	mux.Handle("GET /events/{sequence}", d.page(d.event))
	mux.Handle("GET /why", d.page(d.why))
	mux.Handle("GET /dead-letters", d.page(d.deadLetters))
	mux.Handle("POST /pause", d.action(switching(service.Pause)))
	mux.Handle("POST /resume", d.action(switching(service.Resume)))
	mux.Handle("POST /retry", d.action(d.retry))
	mux.Handle("POST /sign-out", d.action(d.signOut))
	mux.Handle("/", d.page(missing))

	// This covers the sign-in form too, which has no session to hold a CSRF token.
	protected := http.NewCrossOriginProtection().Handler(http.MaxBytesHandler(mux, maxForm))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("Referrer-Policy", "same-origin")
		protected.ServeHTTP(w, r)
	})
}
