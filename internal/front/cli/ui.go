package cli

import (
	"context"
	"fmt"
	"log/slog"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/front/web"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/service"
)

func uiCommand(a *app) *cobra.Command {
	var noOpen bool
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Open the dashboard in a browser",
		Long: `Open the dashboard in a browser, and print a link that signs a browser in. The
dashboard, the HTTP API and the metrics are served until Ctrl-C. Tasks that you
add there get this shell's environment.

If the dashboard is already being served, ui only prints its link.`,
		Example: `  midwatch ui
  midwatch ui --listen 0.0.0.0:7477 --tls-cert cert.pem --tls-key key.pem`,
		Args: cobra.NoArgs,
	}
	options := listenFlags(cmd, "listen on `[HOST:]PORT` (default: port 7477 or else a free one, for this machine only)")
	cmd.Flags().BoolVar(&noOpen, "no-open", false, "only print the link, and start no browser")
	cmd.RunE = a.withNewState(func(ctx context.Context, s *service.Service, _ []string) error {
		ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGHUP)
		defer stop()
		if err := s.State.MayGovern("open the dashboard"); err != nil {
			return err
		}
		byDefault := options.Address+options.Cert+options.Key == "" && len(options.Hosts) == 0
		if address := s.State.Home.Listener(); address != "" && byDefault {
			return a.invite(ctx, s.State.Home, address, !noOpen)
		}
		server, err := a.listen(ctx, s, *options)
		if err != nil {
			return err
		}
		defer server.Close()
		if err := s.State.ReviveDaemon(ctx); err != nil {
			a.note("%s", err)
		}
		if err := a.invite(ctx, s.State.Home, server.URL, !noOpen); err != nil {
			return err
		}
		if !a.json {
			a.out.print(faint, "\nCtrl-C closes the dashboard. Tasks go on without it.")
		}
		<-ctx.Done()
		return nil
	})
	return cmd
}

func listenFlags(cmd *cobra.Command, address string) *web.Options {
	o := &web.Options{}
	flags := cmd.Flags()
	namingFlag(cmd, "listen", &o.Address, "address", address)
	flags.StringSliceVar(&o.Hosts, "allow-host", nil, "also accept requests for the host `NAME`, as you need behind a proxy (repeatable)")
	flags.StringVar(&o.Cert, "tls-cert", "", "serve HTTPS, with the certificate in the PEM `FILE`")
	flags.StringVar(&o.Key, "tls-key", "", "the PEM `FILE` with the certificate's key")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	return o
}

func (a *app) listen(ctx context.Context, s *service.Service, o web.Options) (server *web.Server, err error) {
	if o.Dir == "" {
		if o.Dir, err = os.Getwd(); err != nil {
			return nil, err
		}
	}
	if o.Log == nil {
		o.Log = slog.New(slog.NewTextHandler(os.Stderr, nil))
	}
	if server, err = web.Start(ctx, s, o); err == nil && !server.Local && o.Cert == "" {
		a.note("tokens cross the network unencrypted, and the full one runs any command as you; --tls-cert and --tls-key turn TLS on")
	}
	return server, err
}

// invitation is how to reach a dashboard.
type invitation struct {
	URL     string `json:"url"`
	Link    string `json:"link"`
	Forward string `json:"forward"` // over ssh, the command that makes the link work
}

// invite prints the link that signs a browser in, and may open one.
func (a *app) invite(ctx context.Context, dir home.Dir, address string, open bool) error {
	link, err := web.Link(ctx, dir, address, false)
	if err != nil {
		return err
	}
	forward := a.portForward(address)
	if a.json {
		return printJSONLine(a.out, invitation{address, link, forward})
	}
	if forward != "" {
		a.out.print(normal, "On your own machine, first run:\n\n  %s\n", forward)
	}
	a.out.print(normal, "This link signs a browser in. Whoever has it can run commands as you.\n\n  %s", link)
	if open && a.out.terminal && a.env.Get("SSH_CONNECTION") == "" {
		a.openBrowser(ctx, dir, address)
	}
	return nil
}

// portForward returns the command that an ssh session's user needs to reach a server on loopback.
func (a *app) portForward(address string) string {
	connection := strings.Fields(a.env.Get("SSH_CONNECTION")) // The client's address and port, then the server's.
	target, err := url.Parse(address)
	if err != nil || len(connection) != 4 {
		return ""
	}
	if ip, err := netip.ParseAddr(target.Hostname()); target.Hostname() != "localhost" && (err != nil || !ip.IsLoopback()) {
		return ""
	}
	command := []string{"ssh", "-N", "-L", fmt.Sprintf("%s:%s", target.Port(), target.Host)}
	if connection[3] != "22" {
		command = append(command, "-p", connection[3])
	}
	return text.Shell(append(command, strings.TrimPrefix(a.env.Get("USER")+"@"+connection[2], "@"))...)
}

// openBrowser does nothing where there is no browser: the link has been printed.
func (a *app) openBrowser(ctx context.Context, dir home.Dir, address string) {
	opener := "open"
	if runtime.GOOS != "darwin" {
		opener = "xdg-open"
		if a.env.Get("DISPLAY")+a.env.Get("WAYLAND_DISPLAY") == "" {
			return
		}
	}
	program, err := a.env.LookPath(opener, "/")
	if err != nil {
		return
	}
	link, err := web.Link(ctx, dir, address, true)
	browser := exec.Command(program, link) //nolint:noctx // The browser must outlive this process.
	browser.Env = a.env
	browser.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err == nil && browser.Start() == nil {
		go func() { _ = browser.Wait() }()
	}
}
