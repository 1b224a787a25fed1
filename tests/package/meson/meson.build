project('consumer', 'c', 'cpp', default_options: ['cpp_std=c++20', 'warning_level=3', 'werror=true'])

posenc = dependency('posenc', version: ['>=0.3', '<0.4'], include_type: 'system')
json = dependency('nlohmann_json')
test('posenc', executable('uses_posenc', '../consumer.cpp', dependencies: posenc))
test('hf_config', executable('uses_hf_config', '../hf_config/consumer.cpp', dependencies: [posenc, json]))

posenc_c = static_library('posenc_c', posenc.get_variable('includedir') / 'posenc/c/posenc.cpp',
                          dependencies: [posenc, json])
test('c', executable('uses_c', '../c_only/consumer.c', c_args: '-DWITH_JSON',
                     dependencies: posenc, link_with: posenc_c))
