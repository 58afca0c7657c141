package dashboard

import (
	"bytes"
	"context"
	"encoding/json"
	"html/template"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/operate"
)

// view is a page to render.
type view struct {
	Template, Title string
	// Data is what that template takes.
	Data any

	// Here is the page's own address, to come back to after an action.
	Here, CSRF, Notice string
	Now                time.Time
}

// templates are parsed on first use, so that commands do not pay for them.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"ago": operate.Ago, "name": operate.NameOf, "bytes": humanize.IBytes, "comma": humanize.Comma,
		"types": event.Types, "verdicts": operate.Verdicts, "indent": indent, "split": strings.Split,
		"words": func(word string) string { return strings.ReplaceAll(word, "_", " ") },
	}).ParseFS(files, "templates/*.html"))
})

// maxNested bounds the lists and objects of JSON that is indented, since depth multiplies its size.
const maxNested = 64

func indent(raw json.RawMessage) string {
	var indented bytes.Buffer
	if bytes.Count(raw, []byte("["))+bytes.Count(raw, []byte("{")) > maxNested || json.Indent(&indented, raw, "", "  ") != nil {
		return string(raw)
	}
	return indented.String()
}

func (d *dashboard) render(w http.ResponseWriter, status int, v view) {
	v.Now = time.Now().UTC()
	var page bytes.Buffer
	if err := templates().ExecuteTemplate(&page, v.Template+".html", v); err != nil {
		d.log.Error("cannot render a page", "page", v.Template, "error", err)
		http.Error(w, "The page cannot be shown; the gateway's log has the cause.", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = page.WriteTo(w) // It fails only if the browser has gone.
}

func (d *dashboard) renderError(w http.ResponseWriter, s *session, status int, message string) {
	d.render(w, status, view{Template: "error", Title: http.StatusText(status), Data: message, CSRF: s.csrf.Reveal()})
}

// page serves a view to those who are signed in.
func (d *dashboard) page(build func(*http.Request) (view, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s := d.sessions.of(r)
		if s == nil {
			askToSignIn(w, r, r.URL.RequestURI())
			return
		}
		// As in the API, a read that cannot be cancelled is much quicker.
		v, err := build(r.WithContext(context.WithoutCancel(r.Context())))
		if err != nil {
			d.renderError(w, s, operate.HTTPStatus(err), err.Error())
			return
		}
		v.Here, v.CSRF = r.URL.RequestURI(), s.csrf.Reveal()
		if notice := s.notice.Swap(nil); notice != nil {
			v.Notice = *notice
		}
		d.render(w, http.StatusOK, v)
	}
}

// action does what a form of ours asks, and goes back to the form's page with a notice.
func (d *dashboard) action(act func(*http.Request) (notice string, err error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s, back := d.sessions.of(r), r.PostFormValue("back")
		if s == nil {
			askToSignIn(w, r, back)
			return
		}
		if !s.csrf.Matches(r.PostFormValue("csrf")) {
			d.renderError(w, s, http.StatusForbidden, "That form is out of date, so nothing was done. Reload its page and try again.")
			return
		}
		notice, err := act(r)
		if err != nil {
			d.renderError(w, s, operate.HTTPStatus(err), err.Error())
			return
		}
		s.notice.Store(&notice)
		redirect(w, r, back)
	}
}
