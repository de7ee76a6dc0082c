# Packages the tarball of `make dist`; `make rpm` runs it.
%global debug_package %{nil}
%global _build_id_links none
%global __brp_compress %{nil}
%global units /usr/lib/systemd/system

Name:           flameagent
Version:        %{version}
Release:        1
Summary:        Continuous CPU profiler with whole stacks at any depth
Group:          Development/Tools
License:        MIT AND BSD-2-Clause AND LGPL-2.1-or-later
Packager:       The flameagent authors <maintainers@flameagent.invalid>
Source0:        flameagent-%{version}-linux-%{_target_cpu}.tar.gz
ExclusiveArch:  x86_64 aarch64
Requires(post): systemd
Recommends:     libarchive
Recommends:     libcurl
Recommends:     libmicrohttpd
Recommends:     libseccomp
Recommends:     ncurses-libs
Suggests:       elfutils-debuginfod-client
Suggests:       graphviz

%description
It samples programs or a whole host, walks their stacks with or without frame
pointers, and draws flame graphs. It also converts and compares the profiles
of other tools. Its service profiles the host without pause and keeps a week
of profiles, which can be queried by time and by process.

%prep
%setup -q -n flameagent-%{version}-linux-%{_target_cpu}

%build

%install
mkdir -p %{buildroot}/usr
cp -a bin lib share %{buildroot}/usr
gzip -9n %{buildroot}/usr/share/man/man1/flameagent.1
%{__strip} %{buildroot}/usr/bin/flameagent
sed -i 's|^ExecStart=/usr/local|ExecStart=/usr|' %{buildroot}%{units}/flameagent.service
install -D -m 644 %{project}/systemd/flameagent.default %{buildroot}/etc/default/flameagent

%check
[ "$(uname -m)" != %{_target_cpu} ] || %{buildroot}/usr/bin/flameagent --version

%post
systemd-sysusers flameagent.conf
systemctl daemon-reload || :

%preun
if [ "$1" -eq 0 ]; then
    systemctl disable --now flameagent.service || :
fi

%postun
systemctl daemon-reload || :
if [ "$1" -ge 1 ]; then
    systemctl try-restart flameagent.service || :
fi

%files
%config(noreplace) /etc/default/flameagent
/usr/bin/flameagent
%{units}/flameagent.service
/usr/lib/sysusers.d/flameagent.conf
/usr/share/bash-completion/completions/flameagent
/usr/share/fish/vendor_completions.d/flameagent.fish
/usr/share/zsh/site-functions/_flameagent
%doc /usr/share/doc/flameagent
/usr/share/man/man1/flameagent.1*

%changelog
* Fri Dec 25 2026 The flameagent authors <maintainers@flameagent.invalid> - 0.1.0-1
- First release.
