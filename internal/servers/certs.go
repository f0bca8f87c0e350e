package servers

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"
)

// Certs is a throwaway certificate authority, with a server certificate for localhost and 127.0.0.1 and a client
// certificate for the name "client". The fields are paths of PEM files.
type Certs struct {
	CAFile                        string
	ServerCertFile, ServerKeyFile string
	ClientCertFile, ClientKeyFile string

	roots          *x509.CertPool
	server, client tls.Certificate
}

// NewCerts makes an authority and its certificates, and writes them to dir.
func NewCerts(dir string) (*Certs, error) {
	path := func(name string) string { return filepath.Join(dir, name+".pem") }
	c := &Certs{
		CAFile:         path("ca"),
		ServerCertFile: path("server"), ServerKeyFile: path("server-key"),
		ClientCertFile: path("client"), ClientKeyFile: path("client-key"),
		roots: x509.NewCertPool(),
	}
	ca, err := issue(c.CAFile, path("ca-key"), nil, &x509.Certificate{
		Subject:               pkix.Name{CommonName: "chanmq test authority"},
		KeyUsage:              x509.KeyUsageCertSign,
		IsCA:                  true,
		BasicConstraintsValid: true,
	})
	if err != nil {
		return nil, fmt.Errorf("make a test authority: %w", err)
	}
	c.roots.AddCert(ca.Leaf)

	var serverErr, clientErr error
	c.server, serverErr = issue(c.ServerCertFile, c.ServerKeyFile, &ca, &x509.Certificate{
		Subject:     pkix.Name{CommonName: "localhost"},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.ParseIP(loopback)},
	})
	c.client, clientErr = issue(c.ClientCertFile, c.ClientKeyFile, &ca, &x509.Certificate{
		Subject:     pkix.Name{CommonName: "client"},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
	if err := errors.Join(serverErr, clientErr); err != nil {
		return nil, fmt.Errorf("make test certificates: %w", err)
	}
	return c, nil
}

// ServerTLS presents the server certificate. Set its ClientAuth to demand the client's.
func (c *Certs) ServerTLS() *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{c.server}, ClientCAs: c.roots, MinVersion: tls.VersionTLS12}
}

// ClientTLS trusts the authority and presents no certificate.
func (c *Certs) ClientTLS() *tls.Config {
	return &tls.Config{RootCAs: c.roots, MinVersion: tls.VersionTLS12}
}

// MutualTLS trusts the authority and presents the client certificate.
func (c *Certs) MutualTLS() *tls.Config {
	config := c.ClientTLS()
	config.Certificates = []tls.Certificate{c.client}
	return config
}

// issue signs template with ca, or with its own new key if ca is nil, and writes both files.
func issue(certFile, keyFile string, ca *tls.Certificate, template *x509.Certificate) (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	if ca == nil {
		ca = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	certDER, certErr := x509.CreateCertificate(rand.Reader, template, ca.Leaf, key.Public(), ca.PrivateKey)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(key)
	if err := errors.Join(certErr, keyErr); err != nil {
		return tls.Certificate{}, err
	}
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})
	if err := errors.Join(os.WriteFile(certFile, certPEM, 0o600), os.WriteFile(keyFile, keyPEM, 0o600)); err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(certPEM, keyPEM)
}
