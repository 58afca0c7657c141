// Package admin is the private listener: the API, metrics and readiness behind
// a bearer token, and the dashboard behind a sign-in. Client is its other end.
package admin

import (
	"log/slog"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/gateway/admin/dashboard"
	"github.com/cmsgate/cmsgate/operate"
)

// Prefix starts the path of every route of the API.
const Prefix = "/api/v1"

// Server answers the admin routes. Get, Post and Task add to them, before serving starts.
type Server struct {
	service *operate.Service
	token   func() config.Secret
	log     *slog.Logger
	// private has the routes that need the token, and all has those and the dashboard.
	private, all *http.ServeMux
	api          huma.API
}

// New returns the admin routes. token is asked on each request, so that a reload can change it.
func New(service *operate.Service, metrics *Metrics, token func() config.Secret, log *slog.Logger) *Server {
	s := &Server{service: service, token: token, log: log, private: http.NewServeMux(), all: http.NewServeMux()}
	s.api = humago.New(s.private, apiConfig())
	s.addRoutes()
	s.addProbes(metrics)
	s.private.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		(&Error{Status: http.StatusNotFound, Message: "no such route; " + Prefix + "/openapi.json lists them"}).write(w)
	})
	for _, pattern := range []string{"/api/", metricsPath, readyPath} {
		s.all.HandleFunc(pattern, s.servePrivate)
	}
	s.all.Handle("/", dashboard.New(service, token, log))
	return s
}

func apiConfig() huma.Config {
	cfg := huma.DefaultConfig("cmsgate admin API", "1")
	// The viewer would load from a CDN, and the hooks would add "$schema" to every reply.
	cfg.OpenAPIPath, cfg.DocsPath, cfg.SchemasPath, cfg.CreateHooks = Prefix+"/openapi", "", "", nil
	cfg.RejectUnknownQueryParameters = true
	cfg.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	cfg.Security = []map[string][]string{{"token": {}}}
	return cfg
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	s.all.ServeHTTP(w, r)
}

func (s *Server) servePrivate(w http.ResponseWriter, r *http.Request) {
	scheme, offered, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") || !s.token().Matches(strings.TrimSpace(offered)) {
		w.Header().Set("WWW-Authenticate", "Bearer")
		(&Error{Status: http.StatusUnauthorized, Message: "the admin token is missing or wrong; send it as `Authorization: Bearer TOKEN`"}).write(w)
		return
	}
	s.private.ServeHTTP(w, r)
}
