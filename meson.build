project(
  'plsim', 'c', 'cython',
  license: 'BSD-3-Clause',
  meson_version: '>=1.13',
  default_options: ['buildtype=release', 'c_std=c11'],
)

py = import('python').find_installation(pure: false)
cc = meson.get_compiler('c')
checked = get_option('checked')

c_args = cc.get_supported_arguments(
  '-fopenmp-simd', '-ffp-contract=fast', '-fno-math-errno', '-fno-trapping-math',
  '-Wno-unknown-pragmas', '-Wno-unused-function',
)
link_args = []
if (get_option('dispatch') and host_machine.cpu_family() == 'x86_64'
    and cc.has_header_symbol('features.h', '__GLIBC__'))
  # Older compilers cannot name the instruction set; they get the baseline kernels alone.
  probe = '#include "simd.h"\nstatic PLSIM_CLONED void f(void) {}\nint main(void) { f(); return 0; }'
  if cc.links(probe, args: '-DPLSIM_DISPATCH', name: 'run-time dispatch',
              include_directories: include_directories('src/plsim/_core/base'))
    c_args += '-DPLSIM_DISPATCH'
  endif
endif
if checked
  link_args += '-fsanitize=address,undefined'
  c_args += link_args + ['-fno-sanitize-recover=undefined', '-fno-omit-frame-pointer', '-g', '-O1']
endif

# SciPy names the integer of its BLAS, which may have 64 bits. The line is copied, not cimported:
# under pyenv, ninja may run the Cython of another Python, which sees an older SciPy.
configure_file(output: 'blas_types.pxd', capture: true, command: [py, '-c', '''
import importlib.util, pathlib, re
pxd = pathlib.Path(importlib.util.find_spec("scipy").origin).parent / "linalg/cython_blas.pxd"
print("from libc.stdint cimport int64_t")
print(re.search("ctypedef .+ blas_int", pxd.read_text())[0])
'''])

cython_args = [
  '-3', '-I', meson.current_source_dir() / 'src', '-I', meson.current_source_dir(),
  '-I', meson.current_build_dir(),
  '-X', 'boundscheck=@0@,initializedcheck=@0@'.format(checked ? 'True' : 'False'),
  '-X', 'wraparound=False,cdivision=True,cpow=True,auto_pickle=False',
]

# Each module cimports only from those before it.
core = {
  'base': ['linalg', 'ordering'],
  'columns': ['standardize', 'view', 'tally', 'products', 'compact'],
  'family': ['family', 'excess'],
  'smooth': [
    'sweep', 'strips', 'bins', 'smoother', 'curve', 'table', 'holdout', 'absorb', 'matrix',
  ],
  'solve': ['descent', 'gram', 'working_set', 'path'],
  'select': ['subset', 'selector'],
  'model': [
    'units', 'scoring', 'profile', 'scores', 'design_effect', 'bandwidth', 'slope', 'step',
    'gauss_newton', 'workspace', 'rounds',
  ],
  'search': ['directions', 'pilot', 'multistart', 'fit'],
  'nodewise': ['projection', 'screen', 'coarse', 'node', 'schedule'],
  'bindings': [
    'control', 'lending', 'columns', 'family_view', 'problem_view', 'matrix_view', 'profile_view',
    'kernels', 'passes', 'pieces', 'regressions',
  ],
}
modules = [['plsim', 'cython_api']]
foreach folder, names : core
  foreach name : names
    modules += [['plsim/_core' / folder, name]]
  endforeach
endforeach
libm = cc.find_library('m', required: false)
foreach module : modules
  package = module[0]
  name = module[1]
  py.extension_module(
    name, 'src' / package / name + '.pyx',
    c_args: c_args,
    link_args: link_args,
    cython_args: cython_args + ['--module-name', (package / name).replace('/', '.')],
    include_directories: ['src/plsim/_core/base', 'plsim'],
    dependencies: libm,
    subdir: package,
    install: true,
  )
endforeach

# Bytecode and extension modules that lie about in a checkout must stay out of a wheel.
strays = run_command(py, '-c', '''
import pathlib, sys
root = pathlib.Path(sys.argv[1])
for path in root.rglob("*"):
    if path.is_file() and path.suffix not in (".py", ".pyi", ".pxd", ".h", ".typed"):
        print(path.relative_to(root).as_posix())
''', meson.current_source_dir() / 'plsim', check: true).stdout().splitlines()
install_subdir('plsim', install_dir: py.get_install_dir(), install_tag: 'python-runtime',
  exclude_files: strays)
