# Configures if the installed posenc meets REQUEST, such as "0.3" or "0.3.0;EXACT".
cmake_minimum_required(VERSION 3.21)
project(consumer LANGUAGES CXX)

find_package(posenc ${REQUEST} REQUIRED)
