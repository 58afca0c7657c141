package dashboard

import (
	"crypto/rand"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cmsgate/cmsgate/config"
)

const (
	cookieName  = "cmsgate_session"
	sessionLife = 12 * time.Hour
	// maxSessions bounds memory; the oldest gives way.
	maxSessions = 100
)

// session is one browser's sign-in. Its cookie is random, and so tells nothing of the token.
type session struct {
	id, csrf config.Secret
	// token is the one that it signed in with.
	token   config.Secret
	expires time.Time
	// notice is shown once, on the page that follows an action.
	notice atomic.Pointer[string]
}

// sessions live in memory, so a restart signs everyone out.
type sessions struct {
	token func() config.Secret
	mu    sync.Mutex
	open  []*session
}

func (s *sessions) start(offered string) (*session, bool) {
	token := s.token()
	if !token.Matches(strings.TrimSpace(offered)) {
		return nil, false
	}
	started := &session{id: config.Secret(rand.Text()), csrf: config.Secret(rand.Text()), token: token, expires: time.Now().Add(sessionLife)}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open = append(s.open[max(0, len(s.open)+1-maxSessions):], started)
	return started, true
}

// of returns nil for a request that is not signed in.
func (s *sessions) of(r *http.Request) *session {
	cookie, err := r.Cookie(cookieName)
	if err != nil {
		return nil
	}
	token := s.token()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, open := range s.open {
		if open.id.Matches(cookie.Value) && open.token == token && time.Now().Before(open.expires) {
			return open
		}
	}
	return nil
}

func (s *sessions) end(ended *session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open = slices.DeleteFunc(s.open, func(open *session) bool { return open == ended })
}

// ownPage admits only the dashboard's own addresses as a place to go next.
var ownPage = regexp.MustCompile(`^/(events(/\d+)?|why|dead-letters)?(\?[[:graph:]]*)?$`)

func redirect(w http.ResponseWriter, r *http.Request, to string) {
	if !ownPage.MatchString(to) {
		to = "/"
	}
	http.Redirect(w, r, to, http.StatusSeeOther)
}

func askToSignIn(w http.ResponseWriter, r *http.Request, next string) {
	address := "/sign-in"
	if next != "/" {
		address += "?" + url.Values{"next": {next}}.Encode()
	}
	http.Redirect(w, r, address, http.StatusSeeOther)
}

type signInForm struct {
	Next  string
	Wrong bool
}

func (d *dashboard) showSignIn(w http.ResponseWriter, r *http.Request) {
	d.render(w, http.StatusOK, view{Template: "sign-in", Title: "Sign in", Data: signInForm{Next: r.FormValue("next")}})
}

func (d *dashboard) signIn(w http.ResponseWriter, r *http.Request) {
	next := r.PostFormValue("next")
	started, right := d.sessions.start(r.PostFormValue("token"))
	if !right {
		d.log.Warn("refused a sign-in to the dashboard")
		d.render(w, http.StatusUnauthorized, view{Template: "sign-in", Title: "Sign in", Data: signInForm{Next: next, Wrong: true}})
		return
	}
	http.SetCookie(w, &http.Cookie{
		Name: cookieName, Value: started.id.Reveal(), Path: "/", MaxAge: int(sessionLife.Seconds()), HttpOnly: true, SameSite: http.SameSiteLaxMode,
		// The listener speaks plain HTTP, so only the browser knows whether a proxy has added TLS.
		Secure: strings.HasPrefix(r.Header.Get("Origin"), "https://"),
	})
	redirect(w, r, next)
}

func (d *dashboard) signOut(r *http.Request) (string, error) {
	d.sessions.end(d.sessions.of(r))
	return "", nil
}
